import joblib
import numpy as np
import pytest
import soundfile
from praatio.textgrid import openTextgrid

from edgecombo.cli.main import main
from edgecombo.data.corpus import read_corpus
from edgecombo.speech import textgrids
from edgecombo_runtime import Lexicon

SCRIPT = [0.3, "iy", "aa", 0.3, "er", "uw", 0.2]


@pytest.fixture
def corpus(tmp_path, speak):
    (tmp_path / "words.dict").write_text("ía iy aa\nrue uw uw\nrue er uw\n", encoding="utf-8")
    for name in ("ann/a.b", "bob/a.b", "bob/c"):
        path = tmp_path / "corpus" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(f"{path}.wav", speak(SCRIPT)[0], 16000)
        path.with_name(f"{path.name}.txt").write_text("Ía, rue.", encoding="utf-8")
    return tmp_path / "corpus"


@pytest.fixture
def align(speech_model, corpus, capsys):
    def call_with(data=corpus, output=corpus.parent / "out", status=0):
        options = ["-o", output, "--lexicon", corpus.parent / "words.dict", "--jobs", 1]
        assert main(["align", *map(str, [speech_model, data, *options])]) == status
        return capsys.readouterr()

    return call_with


def tiers(path):
    return {tier.name: tier.entries for tier in openTextgrid(path, False).tiers}


def test_textgrids_mirror_the_corpus_and_serve_as_its_labels(align, corpus, speak):
    assert align().out.endswith(": 3.\n")
    found, spoken = tiers(corpus.parent / "out/bob/a.b.TextGrid"), speak(SCRIPT)[1]
    assert [word.label for word in found["words"]] == ["Ía", "rue"]
    assert [phone.label for phone in found["phones"]] == [label for *_, label in spoken]
    np.testing.assert_allclose([p[:2] for p in found["phones"]], [s[:2] for s in spoken], atol=0.05)
    assert found["words"][1][:2] == (found["phones"][2].start, found["phones"][3].end)
    align(output=corpus)
    assert read_corpus(corpus).recordings[0].segments == list(map(tuple, found["phones"]))
    assert "will not overwrite" in align(output=corpus, status=2).err


def test_a_bad_text_is_named_and_spoils_no_other(align, corpus):
    (corpus / "ann/a.b.txt").write_text("rue ship")
    (corpus / "bob/a.b.txt").write_text("rue rue rue rue")
    out, err = align()
    assert "2. Texts left out or doubtful: 2." in out
    assert "left out, as 'ship' has the sound 'sh'" in err and "may not be what was said" in err
    assert not (corpus.parent / "out/ann").exists()
    (corpus / "bob/c.txt").write_text("rue " * 50)
    assert "too short for its text" in align(corpus / "bob/c.wav", status=2).err


def test_speakers_who_share_a_file_get_their_own_tiers(align, corpus):
    manifest = corpus / "list.csv"
    rows = ["path,speaker,start,end,text", "bob/c.wav,x,0,1,ía", "bob/c.wav,y,1,2,rue"]
    manifest.write_text("\n".join(rows), encoding="utf-8")
    align(manifest)
    found = tiers(corpus.parent / "out/bob/c.TextGrid")
    assert list(found) == ["x - words", "x - phones", "y - words", "y - phones"]
    assert found["y - words"][0][:2] == pytest.approx((1.2, 1.8), abs=0.05)


@pytest.mark.slow
def test_a_dask_cluster_writes_the_same_files(model, corpus, tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(textgrids, "TASK_SECONDS", 1)
    options = {"lexicon": Lexicon.read(tmp_path / "words.dict")}
    alone = textgrids.align_corpus(model, corpus, tmp_path / "alone", jobs=1, **options)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(dashboard_address=None, **cluster) as client, joblib.parallel_config("dask"):
        spread = textgrids.align_corpus(model, corpus, tmp_path / "spread", **options)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert len(spread.written) == 3
    assert [p.read_bytes() for p in spread.written] == [p.read_bytes() for p in alone.written]
