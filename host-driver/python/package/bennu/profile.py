"""Where the cycles went."""

import html

from bennu import _native

__all__ = ["Profile"]


class Profile:
    """The record of some runs. A notebook draws it as a report."""

    def __init__(self, native: _native.Profile) -> None:
        self._native = native

    @property
    def cycles(self) -> int:
        """The modelled cycles that it covers, without the loading of overlays."""
        return self._native.cycles()

    @property
    def bottleneck(self) -> str | None:
        """What limited the runs, in a sentence; None if there were none."""
        return self._native.bottleneck()

    def to_html(self) -> str:
        """The report, as one web page that loads nothing and has no script."""
        return self._native.html()

    def to_trace(self) -> str:
        """A trace for Perfetto, as JSON."""
        return self._native.trace()

    def __repr__(self) -> str:
        return f"<Profile of {self.cycles:,} modelled cycles: {self.bottleneck}>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook's.
        style = "width: 100%; height: 48em; border: 0"
        page = html.escape(self.to_html())
        return f'<iframe title="Profile" sandbox style="{style}" srcdoc="{page}"></iframe>'
