"""What all pages share: one HTML file that may load nothing."""

import json
from html import escape
from importlib import resources

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; "
    "style-src 'unsafe-inline'; img-src data: blob:"
)


def asset(name: str, package: str = "tfpointseg.viz") -> str:
    """The text of a style sheet, script or piece of markup."""
    return resources.files(package).joinpath(name).read_text(encoding="utf-8")


def data_element(data: object) -> str:
    """JSON for a page's script, in which no name can close the element."""
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script id="data" type="application/json">{embedded}</script>'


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
