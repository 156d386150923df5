"""Self-contained HTML pages: no script, and nothing fetched."""

from replay.report.pages import paper_page, study_page

__all__ = ["paper_page", "study_page"]
