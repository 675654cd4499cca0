"""Judges how a view looks: by axe-core, by the size of its targets, and by its width."""

import os
from pathlib import Path

from axe_playwright_python.base import AXE_SCRIPT

NARROW, WIDE = {"width": 360, "height": 740}, {"width": 1100, "height": 760}
THUMB = 44  # pixels

_FAULTS = """async (options) => {
    const { violations } = await axe.run({ resultTypes: ["violations"], ...options });
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    return serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""
_SMALL_TARGETS = """(least) => [...document.querySelectorAll("a[href], button, input, select, textarea, summary")]
    .map((target) => (target.matches("[type=checkbox], [type=radio]") && target.labels[0]) || target)
    .filter((target) => target.checkVisibility())
    .filter((target) => {
        const { width, height } = target.getBoundingClientRect();
        return height < least - 1 || width < least - 1;
    })
    .map((target) => target.outerHTML.slice(0, 200))"""


def look(page, name):
    """Fails on what axe-core calls serious, in light or dark, a target too small for a thumb, or sideways scroll.

    If KAVACH_SCREENSHOTS names a folder, the view is saved there, wide and narrow, light and dark.
    """
    if folder := os.environ.get("KAVACH_SCREENSHOTS"):
        _photograph(page, Path(folder), name)
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {AXE_SCRIPT} }}")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(_FAULTS, {"runOnly": ["color-contrast"]}) == []
    page.emulate_media(color_scheme="light")
    assert page.evaluate(_FAULTS, {}) == []
    assert page.evaluate(_SMALL_TARGETS, THUMB) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def _photograph(page, folder, name):
    before = page.viewport_size
    for width, size in (("wide", WIDE), ("narrow", NARROW)):
        page.set_viewport_size(size)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=folder / f"{name}-{width}-{scheme}.png", full_page=True, caret="initial")
    page.set_viewport_size(before)
