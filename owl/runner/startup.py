"""What owl does in its folder before it takes any work: it completes what a kill cut short, and applies -cleanup."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from owl.gimps import layout, resultsfile, worklines
from owl.runner.ownership import exponents_in
from owl.runner.queue import Entry, Task
from owl.runner.recorder import Recorder
from owl.runner.records import Records, pending_exponents, remove_temporary_files
from owl.storage import usertext


def prepare_folder(recorder: Recorder) -> None:
    for files in layout.sets_here():
        resultsfile.require_writable(recorder.settings.results_file(files))
    pending = pending_exponents()
    _for_each(pending, recorder.note_written_results, recorder)
    for note in Path().glob("owl-[0-9]*.done"):
        recorder.try_to_tidy(partial(_take_over_note, recorder, note))
    _for_each(pending, recorder.complete, recorder)
    recorder.work_files.sweep_locks()
    recorder.try_to_tidy(remove_temporary_files)
    if recorder.settings.tmp_dir:
        _for_each(exponents_in(recorder.settings.tmp_dir), recorder.complete, recorder)
    if recorder.settings.cleanup:
        _for_each(exponents_in(Path()), partial(_clean_up, recorder), recorder)


def _for_each(exponents: list[int], action: Callable[[Records], None], recorder: Recorder) -> None:
    """Call `action` with the records of each exponent. A failure holds up no other."""

    def load_and_act(exponent: int) -> None:
        action(Records(exponent))

    for exponent in exponents:
        recorder.try_to_tidy(partial(load_and_act, exponent))


def _clean_up(recorder: Recorder, records: Records) -> None:
    """Apply -cleanup to earlier work. If the exponent is queued, savefiles without a record wait for its line."""
    exponent = records.exponent
    with recorder.work_files.editing(exponent) as entries:
        is_queued = bool(entries or recorder.one_task.peek(exponent))
    if not is_queued:
        recorder.ownership.adopt_all(records)
    recorder.complete(records)


def _take_over_note(recorder: Recorder, note: Path) -> None:
    """Tidy up after the line in `owl-<p>.done`, which owl 0.1.0 wrote just before it removed that line."""
    if line := worklines.parse(usertext.plain(note.read_bytes().strip())):
        records, removed = recorder.ownership.records_for(line), Entry(Task(line, layout.Files()), "")
        removed.rest = None
        with recorder.work_files.editing(line.exponent) as entries:
            recorder.ownership.drop_unwanted(records, [*entries, removed])
        recorder.complete(records)
    note.unlink()
