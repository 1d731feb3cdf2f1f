@echo off
title owl
pushd "%~dp0"
if not exist python\python.exe (
    echo Extract the whole zip first: right-click it and choose "Extract All". Then start owl from the new folder.
    goto end
)
if not exist config.txt .\owl.exe -setup
if exist config.txt .\owl.exe
:end
pause
