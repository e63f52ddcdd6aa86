"""A study whose output is on an S3 server, which the test starts on loopback."""

import boto3
import pytest
from moto.server import ThreadedMotoServer
from recordings import raw_of
from s3fs import S3FileSystem
from studies import assert_same_tables

from brainsweep import UserError
from brainsweep.actors import jobs
from brainsweep.pipeline.status import show_status
from brainsweep.pipeline.store import Store


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = {"ENDPOINT_URL": endpoint, "DEFAULT_REGION": "us-east-1"}
    settings |= {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy"}
    for name, value in (settings | {"EC2_METADATA_DISABLED": "true"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    S3FileSystem.clear_instance_cache()
    client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
    client.create_bucket(Bucket="lab")
    yield client
    server.stop()


def test_a_study_is_stored_on_s3_and_resumed_from_it(study, s3, monkeypatch, capsys):
    expected = study.run()
    assert_same_tables(study.run(output="s3://lab/one"), expected)
    assert (
        b"Are the two linked?" in s3.get_object(Bucket="lab", Key="one/report.html")["Body"].read()
    )
    [shard] = s3.list_objects_v2(Bucket="lab", Prefix="one/store/sweep")["Contents"]
    s3.put_object(Bucket="lab", Key=shard["Key"], Body=b"PAR1")
    assert_same_tables(study.run(output="s3://lab/one"), expected)
    monkeypatch.setattr(jobs, "start_worker", None)
    assert_same_tables(study.run(output="s3://lab/one"), expected)
    show_status(Store("s3://lab/one"))
    assert "the latest run finished" in capsys.readouterr().out


def test_clean_epochs_are_read_back_from_s3(study, s3, monkeypatch):
    raw_of([3 + 1.5 * n + 4 * (n // 10) for n in range(40)]).save(study.folder / "s1-raw.fif")
    study.without("sweep").settings["brain"] = {"recordings": "s1-raw.fif"}
    study.settings["cleaning"] = {"ica": False}
    expected = study.run(only="rsa")
    study.run(output="s3://lab/one", only="eeg")
    assert_same_tables(study.run(output="s3://lab/one", only="rsa"), expected)
    s3.delete_object(Bucket="lab", Key="one/cleaned/s1-epo.fif")
    assert_same_tables(study.run(output="s3://lab/one", only="rsa"), expected)
    monkeypatch.setattr(jobs, "start_worker", None)
    assert_same_tables(study.run(output="s3://lab/one", only="rsa"), expected)


def test_a_missing_bucket_is_named_before_any_work(study, s3, monkeypatch):
    monkeypatch.setattr(jobs, "start_worker", None)
    with pytest.raises(UserError, match=r"s3://absent/one.*bucket does not exist"):
        study.run(output="s3://absent/one")
