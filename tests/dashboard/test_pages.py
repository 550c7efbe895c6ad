import csv
import io
import json
import re
import shlex
from html import unescape

import pytest

from tests.api.shop import ODD_IDS, Shop
from tests.dashboard.site import Visitor, dashboard_app
from tests.jobs.inline import run_queued
from whyrec.config import Config
from whyrec.items import ItemDetails
from whyrec.store import datasets, items, jobs, keys, models, versions
from whyrec.store.database import Store
from whyrec.workflows.erasures import request_erasure


def listed(visitor, **query):
    return [unescape(name) for name in re.findall(r"<span><b>(.*?)</b>", visitor.get("/", params=query).text)]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/", "No model has been trained yet"),
        ("/dashboard/rules", "No model has been trained yet"),
        ("/dashboard/models", "No model has been trained yet"),
        ("/dashboard/data", "Upload your first file"),
        ("/dashboard/train", "no data to train on"),
        ("/dashboard/jobs", "No jobs"),
        ("/dashboard/evaluations", "Nothing has been evaluated yet"),
        ("/dashboard/evaluations/new", "no data to evaluate on"),
    ],
)
def test_an_empty_installation_says_what_to_do(stranger, path, words):
    assert words in stranger.sign_in().read(path)


def test_a_bad_address_gets_a_page_that_names_the_cause(admin):
    for path, status, cause in [
        ("/?model=shop", 404, "no model 'shop'"),
        ("/?model=default:9", 404, "version 9"),
        ("/?n=0", 422, "n:"),
        ("/dashboard/rules?min_confidence=50", 422, "min_confidence"),
        ("/dashboard/rules?edge=99999999999999999999", 422, "first page"),
        ("/dashboard/train?method=magic", 422, "no method 'magic'"),
        ("/dashboard/jobs/none", 404, "no job"),
        ("/dashboard/evaluations/runs", 422, "Tick"),
        ("/dashboard/evaluations/runs?run=none", 404, "none"),
        ("/dashboard/nowhere", 404, "no page"),
    ]:
        words = admin.read(path, status)
        assert cause in words and "Sign out" in words, path


def test_the_basket_decides_the_list_and_any_item_can_be_asked_about(admin):
    assert listed(admin, item="cups", n=3) == ["saucers", "teapot", "milk"]
    assert "Of 12 sessions with cups, 6 also had teapot." in admin.read("/", item="cups", why="teapot")
    assert "milk comes at rank 3" in admin.read("/", item="cups", n=2, why="milk")
    assert "cups is already in the basket" in admin.read("/", item="cups", why="cups")
    assert "No item has “caviar”" in admin.read("/dashboard/pick", slot="why", words="caviar")


def test_two_versions_answer_side_by_side(admin, shop):
    shop.train(min_confidence=0.6, activate=False)
    admin.app.state.replica.refresh()
    assert listed(admin, item="cups", n=2, against="default:2") == ["saucers", "teapot", "saucers", "hub"]
    assert admin.read("/", item="cups", n=2, against="default:2").count("only here") == 2


def test_odd_ids_pass_through_the_address_and_the_curl_line_unchanged(admin):
    basket = ["it's $(HOME)", *ODD_IDS]
    page = admin.get("/dashboard/pick", params={"item": basket[:-1], "slot": "item", "words": basket[-1]})
    words = shlex.split(unescape(re.search(r'<pre id="curl">(.*?)</pre>', page.text, re.DOTALL)[1]))
    assert words[1] == "http://testserver/recommend"
    assert json.loads(words[-1]) == {"items": basket, "n": 10, "model": "default"}


def test_the_curl_line_names_the_version_shown_when_none_is_active(stranger, sqlite_store, tmp_path):
    Shop(sqlite_store, tmp_path).load().train(activate=False)
    stranger.app.state.replica.refresh()
    assert '"model": "default", "version": 1' in stranger.sign_in().read("/", item="cups")


def test_a_new_title_can_be_searched_for_at_once(admin, shop):
    assert "No item has" in admin.read("/dashboard/suggestions", slot="item", words="brown betty")
    items.merge(shop.store, "default", [ItemDetails("teapot", "Betty, brown")])
    admin.app.state.replica.refresh()
    assert admin.read("/dashboard/suggestions", slot="item", words="brown betty") == "Betty, brown teapot"


def test_the_export_holds_what_the_filters_show(admin):
    query = {"item": "cups", "side": "antecedent", "conditions": "one", "min_support": 4}
    assert "2 rules" in admin.read("/dashboard/rules", **query)
    rows = csv.DictReader(io.StringIO(admin.get("/dashboard/rules/export", params=query).text))
    assert [(row["consequent"], row["support"]) for row in rows] == [("saucers", "8"), ("teapot", "6")]


def test_a_file_that_was_misread_is_read_again_before_it_is_imported(stranger, sqlite_store):
    file = {"file": ("log.csv", b"who,what,item\na,x,1\na,y,1\nb,x,1\n")}
    job = stranger.sign_in().submit("/dashboard/imports", file, dataset="shop", item_column="thing")
    assert "whyrec worker" in stranger.read(job)
    run_queued(sqlite_store)
    assert "thing" in stranger.read(job) and "Import into" not in stranger.read(job)

    options = {"dataset": "shop", "session_column": "who", "item_column": "what"}
    job = stranger.submit(job.replace("jobs", "imports"), dry_run="true", **options)
    run_queued(sqlite_store)
    assert "2 sessions, 2 users, 2 items" in stranger.read(job)
    assert datasets.listed(sqlite_store) == []

    assert re.findall(r'value="(\w+)" selected', stranger.get(job).text) == ["who", "what"]
    stranger.submit(job.replace("jobs", "imports"), **options)
    [imported] = run_queued(sqlite_store)
    assert (imported.result["items"], datasets.get(sqlite_store, "shop").imported) == (2, 3)


def test_a_dataset_that_holds_data_is_changed_only_on_a_choice(admin, shop):
    held = datasets.get(shop.store, "default").imported
    job = admin.submit("/dashboard/imports", {"file": ("log.csv", b"session,item\na,x\na,y\n")})
    run_queued(shop.store)
    assert f"already holds {held:,}" in admin.read(job)
    assert admin.post_form(job.replace("jobs", "imports")).status_code == 409

    admin.submit(job.replace("jobs", "imports"), mode="append")
    run_queued(shop.store)
    assert datasets.get(shop.store, "default").imported == held + 2


def test_data_is_replaced_only_as_it_was_previewed(admin, shop):
    job = admin.submit("/dashboard/imports", {"file": ("log.csv", b"session,item,sku\na,1,x\na,1,y\n")})
    for is_preview in (True, False):
        run_queued(shop.store)
        job = admin.submit(job.replace("jobs", "imports"), mode="replace", item_column="sku")
        assert jobs.recent(shop.store)[0].request["dry_run"] == is_preview
    run_queued(shop.store)
    assert datasets.get(shop.store, "default").imported == 2


def test_a_customer_is_shown_only_to_a_key_with_the_scope_users(admin, shop):
    assert "1 interaction in default" in admin.read("/", user="ada")
    secret = keys.create(shop.store, "page", ["recommend"]).key
    admin.app.state.replica.refresh()
    assert "Customer" not in admin.sign_in(secret).read("/")
    for address in ("/?user=ada", "/?session=a", "/dashboard/any-customer"):
        assert "scope 'users'" in admin.read(address, 403)


def test_the_training_form_sends_only_what_was_filled_in_and_remembers_it(admin, shop):
    form = {"model": "default", "method": "lin", "preset": "f1", "set.k_max": "77", "set.k_min": ""}
    assert "k_max" in admin.post_form("/dashboard/train", **form | {"set.k_max": "many"}).text
    assert jobs.recent(shop.store) == []

    job = admin.submit("/dashboard/train", **form, exclude_items="hub\r\nkg/s\r\n", activate="on")
    run_queued(shop.store)
    assert "Version 2 of default is ready" in admin.read(job)
    assert versions.get(shop.store, "default").recipe == {"method": "lin", "preset": "f1", "settings": {"k_max": "77"}}
    assert models.get(shop.store, "default").excluded_items == ["hub", "kg/s"]
    again = admin.get("/dashboard/train").text
    assert re.search(r'name="set.k_max"[^>]* value="77" placeholder="50"', again)


def test_a_job_can_be_cancelled_and_a_failed_one_gives_its_cause(admin, shop):
    job = admin.submit("/dashboard/train", method="lin")
    admin.submit(f"{job}/cancel")
    assert run_queued(shop.store) == [] and "left nothing behind" in admin.read(job)

    job = admin.submit("/dashboard/train", method="lin", **{"set.min_antecedent_support": "99999"})
    run_queued(shop.store)
    assert "No rule passes" in admin.read(job)
    assert re.search(
        "Training default with lin failed.*Training default with lin cancelled", admin.read("/dashboard/jobs")
    )


def test_a_failed_training_leads_back_to_the_form_as_it_was_filled_in(admin, shop):
    form = {"method": "mob", "preset": "f1", "set.min_support": "99999", "exclude_items": "hub\r\nkg/s"}
    job = admin.submit("/dashboard/train", **form)
    run_queued(shop.store)
    again = admin.get(unescape(re.search(r'href="([^"]*)">Back to the form', admin.get(job).text)[1])).text
    assert 'value="mob" checked' in again and 'value="f1" selected' in again and ">hub\nkg/s</textarea>" in again
    assert re.search(r'name="set.min_support"[^>]* value="99999"', again)


def test_leaving_an_item_out_starts_from_the_version_shown_and_not_the_active_one(admin, shop):
    job = admin.submit("/dashboard/train", method="ar", **{"set.k": "7"})
    run_queued(shop.store)
    assert "did not activate it" in admin.read(job)
    again = admin.get(unescape(re.search(r'href="([^"]*)">Leave out', admin.get(job).text)[1])).text
    assert 'value="ar" checked' in again and re.search(r'name="set.k"[^>]* value="7"', again)
    assert (
        'value="true" checked' not in again
        and 'name="activate" value="true" checked' in admin.get("/dashboard/train").text
    )


def test_a_finished_import_names_the_rows_that_it_left_out(stranger, sqlite_store):
    rows = "".join(f"{number},{'' if number == 50 else 'tea'}\n" for number in range(100))
    job = stranger.sign_in().submit("/dashboard/imports", {"file": ("log.csv", f"session,item\n{rows}".encode())})
    run_queued(sqlite_store)
    job = stranger.submit(job.replace("jobs", "imports"))
    run_queued(sqlite_store)
    assert re.search(r"Imported into default .* Left out 1 row with .*\(line 52\)", stranger.read(job))


def test_an_erasure_shows_as_a_job_that_cannot_be_cancelled_and_names_nobody(admin, shop):
    job = f"/dashboard/jobs/{request_erasure(shop.store, 'ada').id}"
    assert "Erasing a user" in admin.read(job) and "Cancel" not in admin.read(job)
    run_queued(shop.store)
    assert "has been erased" in admin.read(job) and "ada" not in admin.read(job).split()
    assert "v1 retired" in admin.read("/dashboard/models")


def test_while_the_database_is_away_lists_go_on_and_other_pages_say_so(tmp_path, postgres_server, postgres_url):
    with Store.open(Config(home=tmp_path, database_url=postgres_url)) as store:
        Shop(store, tmp_path).load().train()
        with Visitor(dashboard_app(store)) as visitor:
            visitor.sign_in()
            postgres_server.stop()
            try:
                assert listed(visitor, item="cups", n=2) == ["saucers", "teapot"]
                assert "database is unavailable" in visitor.read("/dashboard/data", 503)
            finally:
                postgres_server.start()


def test_versions_are_compared_activated_and_rolled_back(admin, shop):
    shop.train(min_confidence=0.6, activate=False)
    old, new = (versions.get(shop.store, "default", number).rules for number in (1, 2))
    words = admin.read("/dashboard/models/default/diff", old=1, new=2)
    assert f"Gained 0 Lost {old - new} Changed 0 Unchanged {new}" in words and "min_confidence 0.001 0.6" in words

    admin.submit("/dashboard/models/default/activate?version=2")
    assert "v2 active" in admin.read("/dashboard/models") and listed(admin, item="cups", n=2) == ["saucers", "hub"]
    admin.submit("/dashboard/models/default/rollback")
    assert "v1 active" in admin.read("/dashboard/models") and listed(admin, item="cups", n=2) == ["saucers", "teapot"]


def test_the_evaluation_form_gives_each_method_its_own_settings(admin, shop):
    form = {"dataset": "default", "protocol": "paper", "set.seed": "4", "ar.k": "3", "ibcf.k": "", "lin.k_max": "9"}
    assert "at least one method" in admin.post_form("/dashboard/evaluations/new", **form).text
    assert "ar: k" in admin.post_form("/dashboard/evaluations/new", **form | {"method": "ar", "ar.k": "0"}).text

    admin.submit("/dashboard/evaluations/new", **form, method=["ar", "ibcf"])
    [job] = jobs.recent(shop.store)
    assert (job.request["method"], job.request["settings"]) == (["ar", "ibcf"], {"seed": "4", "ar.k": "3"})
