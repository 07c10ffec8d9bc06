"""follow.py PAGE RELEASE: reads a live page in Chromium, and creates RELEASE to let its run end."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WRITTEN = "document.querySelector('main').dataset.written"
PLACE = "[scrollY, [...document.querySelectorAll('details')].map(log => log.open)]"


def follow(file: Path, release: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        # A page that is no longer rewritten, and is old, is what a killed run leaves.
        left = file.with_name("left.html")
        left.write_text(file.read_text().replace('data-written="', 'data-written="0.5" data-was="'))
        page = browser.new_page(viewport={"width": 390, "height": 400}, offline=True)
        page.goto(left.resolve().as_uri())
        page.get_by_text("This run seems to have died").wait_for()

        page.goto(file.resolve().as_uri())
        assert not page.locator("#silent").is_visible()
        for summary in page.locator("summary").all():
            summary.click()
        page.evaluate("scrollTo(0, 150)")
        page.wait_for_function(f"before => {WRITTEN} !== before", arg=page.evaluate(WRITTEN))
        assert page.evaluate(PLACE) == [150, [False, True]]
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

        release.touch()
        page.get_by_text("Failed.", exact=True).wait_for()
        assert page.evaluate(PLACE) == [150, [False, True]]
        assert page.evaluate(WRITTEN) is None and len(page.frames) == 1


if __name__ == "__main__":
    follow(Path(sys.argv[1]), Path(sys.argv[2]))
