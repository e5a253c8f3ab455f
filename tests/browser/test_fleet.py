"""A fleet on the page."""

from playwright.sync_api import expect

TEAM = "model,context,batch,replicas\nsample/Qwen3-32B,32k,8,2\nsample/Qwen3-8B,4k,1,3\nsample/Kestrel-2-9B,,,\n"


def test_each_instance_is_drawn_with_its_models_and_a_row_opens_at_its_workload(visit, gradio, sample_server):
    page = visit(sample_server, "?tab=check")
    page.locator("#list").fill(TEAM)
    page.get_by_role("button", name="Check the list").click()
    expect(page.locator("#checked > :first-child")).to_have_id("fleet")
    cores = page.locator('#fleet [data-instance="trn2.48xlarge"] li')
    expect(cores).to_have_count(2 + 3 + 45)
    large, small, free = (cores.nth(at).bounding_box()["width"] for at in (0, 2, 5))
    assert abs(small - free) < 1 and 8 * small < large < 9 * small
    expect(page.locator("#fleet tr.blocked th")).to_have_text(["sample/Kestrel-2-9B"])
    page.locator("#fleet").get_by_role("link", name="sample/Qwen3-32B").click()
    expect(page.locator('#plan [data-cores="8"]')).to_have_attribute("aria-current", "true")
