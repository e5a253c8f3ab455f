from playwright.sync_api import expect


def rows(page, within="#table"):
    return page.locator(f"{within} tr[data-model]")


def expect_rows(page, names, within="#table"):
    expect(rows(page, within).locator("th a")).to_have_text(names)


def open_row(page, name):
    page.locator(f'tr[data-model="{name}"]:visible').first.click()
    expect(page.locator("#detail h2")).to_have_text(name)


def copied(page, kind):
    button = page.locator(f'[data-copy="{kind}"]:visible').last
    button.click()
    expect(button).to_have_text("✓ Copied")
    return page.evaluate("navigator.clipboard.readText()")


def downloaded(page, locator):
    with page.expect_download() as download:
        locator.click()
    return download.value.suggested_filename, download.value.path().read_bytes()
