"""What owl does in its folder before it takes any work: it completes what a kill cut short, and applies -cleanup."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from owl.gimps import known, layout, resultsfile, worklines
from owl.runner.ownership import exponents_in
from owl.runner.queue import Entry, Task
from owl.runner.ranges.record import PREFIXES, RangeRecord
from owl.runner.recorder import Recorder
from owl.runner.records import Records, pending_exponents, pending_names, remove_temporary_files
from owl.storage import usertext

log = logging.getLogger(__name__)


def prepare_folder(recorder: Recorder) -> None:
    for files in layout.sets_here():
        resultsfile.require_writable(recorder.settings.results_file(files))
    pending, ranges = pending_exponents(), [name for name in pending_names() if name.startswith(PREFIXES)]
    _for_each_range(ranges, RangeRecord.note_written_results, recorder)
    _for_each(pending, recorder.note_written_results, recorder)
    for note in Path().glob("owl-[0-9]*.done"):
        recorder.try_to_tidy(partial(_take_over_note, recorder, note))
    _for_each(pending, recorder.complete, recorder)
    results_file = recorder.settings.results_file(layout.sets_here()[0])
    _for_each_range(ranges, lambda record: record.recover(results_file), recorder)
    recorder.work_files.sweep_locks()
    recorder.try_to_tidy(remove_temporary_files)
    if recorder.settings.tmp_dir:
        _for_each(exponents_in(recorder.settings.tmp_dir), recorder.complete, recorder)
    if recorder.settings.cleanup:
        _for_each(exponents_in(Path()), partial(_clean_up, recorder), recorder)


def read_known_factors(path: Path) -> None:
    """Read the list of -known, and name what is wrong in it."""
    listed = known.load(path.absolute())
    for problem in listed.problems:
        log.warning(f"{problem}; it is left out")
    if more := listed.problem_count - len(listed.problems):
        log.warning(f"{path.name} has {more:,} more entries that are left out")
    log.info(f"{path.name} lists factors of {len(listed.factors):,} exponent{'' if len(listed.factors) == 1 else 's'}")


def _for_each(exponents: list[int], action: Callable[[Records], None], recorder: Recorder) -> None:
    """Call `action` with the records of each exponent. A failure holds up no other."""

    def load_and_act(exponent: int) -> None:
        action(Records(exponent))

    for exponent in exponents:
        recorder.try_to_tidy(partial(load_and_act, exponent))


def _for_each_range(names: list[str], action: Callable[[RangeRecord], None], recorder: Recorder) -> None:
    for name in names:
        recorder.try_to_tidy(partial(lambda name: action(RangeRecord(name, recorder.stop)), name))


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
