"""Each view, a download and the Back button work in Firefox."""

import shutil

import pytest
from helpers import skip_unless_ci
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

import laytheory


@pytest.fixture
def firefox(tmp_path):
    browser_path = shutil.which("firefox-esr") or shutil.which("firefox")
    driver_path = shutil.which("geckodriver")
    if not (browser_path and driver_path):
        skip_unless_ci("needs Firefox and geckodriver on PATH")
    options = FirefoxOptions()
    options.binary_location = browser_path
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)  # Use a custom directory.
    options.set_preference("browser.download.dir", str(tmp_path))
    with Firefox(options, FirefoxService(driver_path)) as browser:
        browser.set_window_size(1280, 800)
        yield browser


def test_views_download_and_history_work_in_firefox(firefox, server, tmp_path):
    wait = WebDriverWait(firefox, 60, 0.05, [StaleElementReferenceException])

    def wait_for_element(selector, by=By.CSS_SELECTOR):
        wait.until(lambda _: not firefox.find_elements(By.CSS_SELECTOR, "[aria-busy=true]"))
        return wait.until(lambda _: firefox.find_element(by, selector))

    def click_elements(*names):
        for name in names:
            wait_for_element(f"//*[self::a or self::button][.='{name}']", By.XPATH).click()

    def wait_for_text(selector, expected_text):
        wait.until(lambda _: expected_text in wait_for_element(selector).text)

    firefox.get(server.url)
    click_elements("$25 as the worst")
    wait_for_element("[aria-label='Prize 1']").send_keys("00")
    wait_for_text("main", "They win $2,500")
    assert wait_for_element(".chart .point")
    headline = wait_for_element(".headline").text
    click_elements("Export", "Download scenario.yaml", "Close")
    scenario_path = tmp_path / "scenario.yaml"
    wait.until(lambda _: scenario_path.exists() and scenario_path.stat().st_size)
    assert f"happiness ({laytheory.predict(scenario_path)['happiness']:.2f})" in headline

    click_elements("Event", "Their own fault")
    wait_for_text(".headline", "guilt")
    click_elements("Game", "Make them feel guilty")
    wait_for_text(".headline", "For more guilt, the best option is: player picks steal")
    click_elements("Agents", "refuse")
    wait_for_text("main", "buyer moves next")
    click_elements("Photo")
    wait_for_text("main", "needs the vision extra")
    click_elements("Your data")
    click_elements("Simulated ratings of exam results", "Fit")
    wait_for_text("#fit", "Fitted 168 rows")

    firefox.back()
    wait_for_text("h1", "What does a picture suggest?")
    firefox.get(f"{server.url}/page/icon.svg")
    firefox.back()
    click_elements("Wheel")
    firefox.refresh()
    wait_for_text(".headline", headline)
