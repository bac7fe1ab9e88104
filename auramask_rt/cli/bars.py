"""Draws the library's progress reports as bars on the terminal."""

from tqdm import tqdm

from auramask_rt.runtime.progress import Progress


class ProgressBars:
    """A progress callback that keeps one bar for each task under way. It draws only on a terminal."""

    def __init__(self) -> None:
        self._bars: dict[str, tqdm] = {}

    def __call__(self, progress: Progress) -> None:
        if (bar := self._bars.get(progress.task)) is None:
            # A file's name can hold control characters.
            title = "".join(filter(str.isprintable, progress.task))
            bar = tqdm(desc=title, total=progress.total, initial=progress.done, leave=False, disable=None)
            self._bars[progress.task] = bar
        bar.set_postfix_str(progress.detail, refresh=False)
        bar.update(progress.done - bar.n)
        if progress.finished:
            self._bars.pop(progress.task).close()
