"""Indexes that fail, lack hashes or serve damaged files, on loopback."""

import hashlib

import pytest

from support import samples
from support.servers import Server, answer
from wheelproof.errors import DownloadError
from wheelproof.locking.locker import Locker
from wheelproof.settings import Settings
from wheelproof.sources.pins import DroppedError
from wheelproof.sources.repositories import Repositories
from wheelproof.sources.web import ATTEMPTS, Web
from wheelproof.store.cache import Cache

WHEEL = samples.wheel("lib", "1", requires=["other"])
PATH = f"/files/{WHEEL[0]}"


@pytest.fixture
def extra():
    with Server() as running:
        yield running


@pytest.fixture
def new_run(tmp_path, server, extra, monkeypatch):
    monkeypatch.setattr(Web, "wait", lambda *_: None)
    settings = Settings(tmp_path, f"{server.url}/simple", (f"{extra.url}/simple",))
    with (cache := Cache(tmp_path)).in_use():
        yield lambda: Repositories(settings, cache)


def newest(repos):
    """The newest lib, by way of the cache of resolutions."""

    def resolve():
        return [repos.index.pin(repos.index.files("lib")[0])]

    return Locker({}, repos.cache).pins("lib", "lib", resolve, asked_of=repos.index.addresses)[0]


def publish_without_hash(server, file, fragment=""):
    name, data = file
    server.files["/simple/lib/"] = f'<a href="/files/{name}{fragment}">{name}</a>'.encode()
    server.files[f"/files/{name}"] = data


def test_an_extra_index_may_answer_403_for_a_project_that_it_lacks(server, extra, new_run):
    server.publish(WHEEL)
    extra.publish(samples.wheel("torch", "2"))
    extra.faults["/simple/lib/"] = [answer(403)]
    repos = new_run()
    assert newest(repos).version == "1"
    assert repos.index.files("torch")
    assert repos.deviations == []


def test_so_may_the_main_index_when_there_is_another(server, extra, new_run):
    extra.publish(WHEEL)
    server.faults["/simple/lib/"] = [answer(403)]
    assert newest(new_run()).version == "1"


@pytest.mark.parametrize(
    "faults",
    [
        [answer(503)] * ATTEMPTS,
        [lambda _: None] * ATTEMPTS,
        [answer(401)],
        [answer(Content_Type="text/plain")],
    ],
    ids=["503", "no answer", "401", "no index"],
)
def test_an_extra_index_that_fails_is_skipped_for_this_run_only(server, extra, new_run, faults):
    server.publish(WHEEL)
    extra.publish(samples.wheel("lib", "2"))
    extra.faults["/simple/lib/"] = list(faults)
    repos = new_run()
    assert newest(repos).version == "1"
    assert repos.index.files("another") == []
    assert "/simple/another/" not in extra.requests
    assert [extra.url in text for text in repos.deviations] == [True]
    assert newest(new_run()).version == "2"


def test_a_locked_file_is_not_called_gone_while_its_index_is_down(extra, new_run):
    extra.publish(WHEEL)
    pin = newest(new_run())
    extra.faults["/simple/lib/"] = [answer(503)] * ATTEMPTS
    with pytest.raises(DownloadError, match="HTTP 503") as caught:
        new_run().fetch(pin)
    assert not isinstance(caught.value, DroppedError)


def test_a_file_with_no_hash_is_not_known_by_its_name(server, new_run):
    for needs in (["old"], ["new"]):
        wheel = samples.wheel("lib", "1", requires=needs)
        publish_without_hash(server, wheel)
        repos = new_run()
        assert repos.fetch(newest(repos)).read_bytes() == wheel[1]
        assert repos.index.wheel_requirements(repos.index.files("lib")[0]) == needs


@pytest.mark.parametrize(
    ("data", "fragment", "problem"),
    [
        (b"<html>Sign in</html>", "", "is no archive"),
        (WHEEL[1], f"#md5={'0' * 32}", "does not have the md5 hash"),
    ],
)
def test_a_bad_download_with_no_sha256_is_not_kept(
    tmp_path, server, new_run, data, fragment, problem
):
    publish_without_hash(server, (WHEEL[0], data), fragment)
    with pytest.raises(DownloadError, match=problem):
        newest(new_run())
    assert not list(tmp_path.rglob("*.whl"))


@pytest.mark.parametrize(
    ("advertised", "served"),
    [("true", b"<html>Sign in</html>"), (f"sha256={hashlib.sha256().hexdigest()}", b"Name: lib")],
)
def test_bad_metadata_beside_a_wheel_is_not_believed(server, new_run, advertised, served):
    server.publish(WHEEL, attributes=f'data-core-metadata="{advertised}"')
    server.files[f"{PATH}.metadata"] = served
    index = new_run().index
    assert index.wheel_requirements(index.files("lib")[0]) == ["other"]
    assert f"{PATH}.metadata" in server.requests


def test_fetching_a_pin_hides_none_of_the_projects_other_files(server, new_run):
    server.publish_dated(WHEEL, "2025-01-01")
    pin = newest(new_run())
    server.publish_dated(samples.wheel("lib", "2"), "2025-02-01")
    repos = new_run()
    assert repos.fetch(pin).read_bytes() == WHEEL[1]
    assert [file.pin.version for file in repos.index.files("lib")] == ["2", "1"]
