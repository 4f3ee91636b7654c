"""What the 3D page and the report share: one HTML file that may load nothing."""

from html import escape
from importlib import resources

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'unsafe-inline'; img-src data: blob:"
)


def asset(name: str) -> str:
    """The text of a style sheet or script that lies beside this module."""
    return resources.files("tfpointseg.viz").joinpath(name).read_text(encoding="utf-8")


def html_document(title: str, style: str, body: str) -> str:
    """`title` is text; `style` and `body` are trusted markup."""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(title)}</title>
<style>
body {{ font: 14px/1.45 system-ui, sans-serif; color: #23272e; background: white; margin: 0 }}
{style}
</style>
</head>
<body>
{body}
</body>
</html>
"""
