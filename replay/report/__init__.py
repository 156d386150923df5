"""Self-contained HTML pages: no script, and nothing fetched."""

from replay.report.pages import comparison_page, paper_page

__all__ = ["comparison_page", "paper_page"]
