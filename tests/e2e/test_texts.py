"""Embedding, reranking and classifying, on tiny models."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openai
import pytest
from e2e.decoders import client_of
from e2e.models import FLOAT, build
from e2e.server import Server
from e2e.text_models import (
    MAX_TOKENS,
    TOKENIZER,
    WORDS,
    embedder_files,
    embedding,
    encoder,
    text_files,
    token_vectors,
    write_folder,
)
from onnx import TensorProto, helper
from support import tern

pytestmark = pytest.mark.sanitized

TEXTS = ["terns fly far", "fish", "", "terns eat small fish and nest far and fly", "höhle"]
LONG = "terns " + "fish " * MAX_TOKENS + "nest"
LABELS = {"0": "calm", "1": "cross", "2": "glad"}
FOLDERS = {
    "embedder": embedder_files(),
    "leaky": embedder_files(leaks=True),
    "unpooled": text_files(encoder()),
    "dense": embedder_files() | {"modules.json": [{"type": "sentence_transformers.models.Dense"}]},
    "short": embedder_files()
    | {"sentence_bert_config.json": {"max_seq_length": 4}, "model.json": {"truncate": True}},
    "ranker": text_files(encoder(classes=1)),
    "moods": text_files(encoder(classes=3), id2label=LABELS),
    "tags": text_files(encoder(classes=3), problem_type="multi_label_classification"),
    **{way: embedder_files() | {"model.json": {"pooling": way}} for way in ("cls", "last", "max")},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("texts")
    for name, files in FOLDERS.items():
        write_folder(root / name, files)
    return root


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, "--max-texts", "300") as running:
        yield running


def embed(server, texts, model="embedder", **options):
    with client_of(server) as client:
        reply = client.embeddings.create(model=model, input=texts, **options)
    assert [item.index for item in reply.data] == list(range(len(reply.data)))
    return np.array([item.embedding for item in reply.data])


def assert_close(got, want):
    np.testing.assert_allclose(got, want, atol=2e-6)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


@pytest.mark.parametrize(("family", "first"), [("bert", 0), ("roberta", 1)])
def test_positions_start_where_the_family_starts_them(serve, tmp_path, family, first):
    """RoBERTa counts from after its padding token, which is 0 here."""
    nodes = [helper.make_node("Gather", ["table", "position_ids"], ["last_hidden_state"])]
    inputs = dict.fromkeys(("input_ids", "position_ids"), (TensorProto.INT64, ("n", "t")))
    outputs = {"last_hidden_state": (FLOAT, ("n", "t", MAX_TOKENS))}
    table = np.eye(MAX_TOKENS, dtype=np.float32)
    files = text_files(build(nodes, inputs, outputs, {"table": table}), model_type=family)
    write_folder(tmp_path / "places", files | {"model.json": {"pooling": "cls"}})
    assert_close(embed(serve(tmp_path), ["fish"], "places"), [table[first]])


def test_models_are_listed(server):
    assert [model["id"] for model in server.get("/v1/models")[1]["data"]] == sorted(FOLDERS)


@pytest.mark.parametrize(
    "options", [{}, {"encoding_format": "float"}, {"dimensions": 4}, {"dimensions": 4.0}]
)
def test_embeddings(server, options):
    want = [embedding(text, width=4 if "dimensions" in options else None) for text in TEXTS]
    assert_close(embed(server, TEXTS, **options), want)
    assert_close(embed(server, TEXTS[0], **options), want[:1])
    assert server.metric("tern_requests_total", protocol="openai", status="ok") >= 2


@pytest.mark.parametrize("pooling", ["cls", "last", "max"])
def test_pooling_from_the_settings(server, pooling):
    assert_close(embed(server, TEXTS, pooling), [embedding(text, pooling) for text in TEXTS])


def test_ids_give_their_texts_vector_with_or_without_the_frame(server):
    ids = TOKENIZER.encode(TEXTS[0]).ids
    assert_close(embed(server, [ids, ids[1:-1]]), [embedding(TEXTS[0])] * 2)
    status, reply = server.post("/v1/embeddings", {"model": "embedder", "input": ids})
    assert (status, len(reply["data"]), reply["usage"]["total_tokens"]) == (200, 1, 5)


@pytest.mark.parametrize("model", ["embedder", "leaky"])
def test_company_never_changes_a_vector(server, model):
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(WORDS[4:], random.integers(1, 38))) for _ in range(300)]
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda part: embed(server, part, model), [texts, texts[:7], texts[7:]])
        assert_close(np.concatenate(list(parts)), [embedding(text) for text in texts] * 2)


def test_lengths_run_together_only_where_the_mask_hides_padding(serve, folder):
    server = serve(
        folder, "--load", "embedder,leaky", "--batch-wait-ms=60000", "--max-batch-size=2"
    )
    for model, texts in {"embedder": TEXTS[:2], "leaky": [TEXTS[0]] * 2}.items():
        assert_close(embed(server, texts, model), [embedding(text) for text in texts])
        [statistics] = server.get(f"/v2/models/{model}/stats")[1]["model_stats"]
        assert statistics["execution_count"] == 1


def test_long_texts_are_cut_only_on_request(server):
    words = LONG.split()
    kept = MAX_TOKENS - 2
    with pytest.raises(openai.BadRequestError, match=f"text 1: it has 44 tokens.* {MAX_TOKENS};"):
        embed(server, ["fish", LONG])
    for direction, rest in {"Right": words[:kept], "Left": words[-kept:]}.items():
        cut = {"truncate": True, "truncation_direction": direction}
        both = [embed(server, it, extra_body=cut)[0] for it in (LONG, TOKENIZER.encode(LONG).ids)]
        assert_close(both, [embedding(" ".join(rest))] * 2)
    assert_close(embed(server, LONG, "short"), [embedding("terns fish")])
    with pytest.raises(openai.BadRequestError, match="takes 4"):
        embed(server, LONG, "short", extra_body={"truncate": False})


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"model": "absent"}, 404, "absent"),
        ({"model": None}, 400, "no 'model'; name one"),
        ({"model": "unpooled"}, 400, '{"pooling": "mean"}'),
        ({"model": "dense"}, 400, "Dense layer"),
        ({"model": "moods"}, 400, "cannot embed"),
        ({"input": None}, 400, "no 'input'"),
        ({"input": []}, 400, "empty"),
        ({"input": ["fish", 3]}, 400, "text 1"),
        ({"input": "\ud800"}, 400, "UTF-8"),
        ({"input": [5, 9906]}, 400, "token 9906"),
        ({"input": ["fish"] * 301}, 413, "max-texts"),
        ({"input": "a" * (2 << 20), "truncate": True}, 413, "bytes"),
        ({"dimensions": 7}, 400, "have 6"),
        ({"dimensions": 0}, 400, "1 or more"),
        ({"dimensions": 1.5}, 400, "whole number"),
        ({"encoding_format": "int8"}, 400, "float or base64"),
        ({"normalize": False}, 400, "no parameter 'normalize'"),
    ],
)
def test_refusals_in_openais_form(server, change, code, words):
    status, reply = server.post("/v1/embeddings", {"model": "embedder", "input": "fish", **change})
    assert (status, reply["error"]["type"]) == (code, "invalid_request_error")
    assert words in reply["error"]["message"]


def test_bytes_that_are_not_utf8(server):
    body = b'{"model": "embedder", "input": "caf\xe9"}'
    assert "UTF-8" in server.post("/v1/embeddings", body)[1]["error"]["message"]
    assert "UTF-8" in server.post("/v1/models/moods:predict", b"caf\xe9")[1]["error"]


def test_tensors_still_work(server):
    row = {"input_ids": [2, 3], "attention_mask": [1, 1], "token_type_ids": [0, 0]}
    for model in ("embedder", "unpooled"):
        assert_close(server.predict(model, [row]), [token_vectors("")])
    assert_close(server.predict("moods", [row]), [token_vectors("")[0, :3]])


def test_reranking_in_both_dialects(server):
    texts = [*TEXTS, "fish\0nest"]
    logits = np.array([token_vectors("terns eat", text)[0, 0] for text in texts])
    order = np.argsort(-logits, kind="stable").tolist()
    body = {"query": "terns eat", "documents": [{"text": texts[0]}, *texts[1:]], "top_n": 3}
    results = server.post("/v1/rerank", body | {"model": "ranker"})[1]["results"]
    assert [result["index"] for result in results] == order[:3]
    assert_close([result["relevance_score"] for result in results], sigmoid(logits[order[:3]]))

    body = {"query": "terns eat", "texts": texts, "raw_scores": True, "return_text": True}
    results = server.post("/rerank", body)[1]
    assert [result["text"] for result in results] == [texts[i] for i in order]
    assert_close([result["score"] for result in results], logits[order])
    assert "either" in server.post("/rerank", {"query": "fish"})[1]["error"]
    assert "cannot rerank" in server.post("/rerank", body | {"model": "moods"})[1]["error"]


def test_classifying(server):
    logits = token_vectors(TEXTS[0])[0, :3]
    scores = np.exp(logits) / np.exp(logits).sum()
    for body in (TEXTS[0], {"instances": TEXTS[:1]}, {"inputs": TEXTS[0]}):
        [[best, _]] = server.post("/v1/models/moods:predict?top=2", body)[1]["predictions"]
        assert best["label"] == LABELS[str(scores.argmax())]
        assert_close(best["score"], scores.max())
    assert_close(server.predict("moods", TEXTS[:1]), [scores])
    assert_close(server.predict("tags", [TEXTS[:2]]), [sigmoid(token_vectors(*TEXTS[:2])[0, :3])])
    assert "cannot classify" in server.post("/v1/models/embedder:predict", "fish")[1]["error"]


@pytest.mark.parametrize(
    ("body", "content_type", "message"),
    [
        ('// Mine\n{"instances": ["fish"]}', "text/plain", "before its JSON"),
        ('```json\n{"truncate": true, "inputs" : "fish"}\n```', "", "before its JSON"),
        ("'{instances: [fish]}'", "application/x-www-form-urlencoded", "before its JSON"),
        (json.dumps('{"instances": ["fish"]}'), "", "before its JSON"),
        ('"fish"', "Application/JSON; charset=utf-8", "sent as application/json"),
        ("text=fish+eat", "application/x-www-form-urlencoded", "URL-encoded form"),
        ('["fish"]', "", "a list of texts"),
        ('[{"text": "fish"}]', "", "a list of texts"),
    ],
)
def test_a_request_in_the_wrong_form_does_not_pass_for_a_text(server, body, content_type, message):
    status, reply = server.post("/v1/models/moods:predict", body, {"Content-Type": content_type})
    assert status == 400
    assert message in reply["error"]


@pytest.mark.parametrize("text", ['"fish"', "[fish] eat", "// fish", "inputs: {fish}", "x=fish"])
def test_a_plain_text_may_have_signs_of_json_or_a_form(server, text):
    reply = server.post("/v1/models/moods:predict", text, {"Content-Type": "text/plain"})[1]
    assert reply["predictions"] == server.predict("moods", [text])


@pytest.mark.parametrize("text", ["[x=1] fish", "fish = eat"])
def test_curls_default_type_does_not_make_a_text_a_form(server, text):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = server.post("/v1/models/moods:predict", text, headers)[1]
    assert reply["predictions"] == server.predict("moods", [text])


def test_a_damaged_tokenizer_does_not_replace_a_working_one(serve, tmp_path):
    server = serve(write_folder(tmp_path / "embedder", embedder_files()))
    (tmp_path / "embedder" / "tokenizer.json").write_text("{")
    server.wait_for_log("tokenizer.json")
    assert_close(embed(server, "fish"), [embedding("fish")])


def test_on_the_command_line(folder):
    texts = [word for text in TEXTS[:2] for word in ("--text", text)]
    lines = tern("run", folder / "embedder", *texts).stdout.splitlines()
    assert_close([json.loads(line) for line in lines], [embedding(text) for text in TEXTS[:2]])
    ranked = json.loads(tern("run", folder / "ranker", "--query=eat", "--json", *texts).stdout)
    best = max(TEXTS[:2], key=lambda text: token_vectors("eat", text)[0, 0])
    assert ranked["predictions"][0][0]["label"] == best
    mood = LABELS[str(token_vectors("fish")[0, :3].argmax())]
    assert tern("run", folder / "moods", "--text=fish", "--top=1").stdout.split()[1] == mood
    assert '"pooling"' in tern("run", folder / "unpooled", *texts).stderr
    assert "--speed does not apply" in tern("run", folder / "moods", *texts, "--speed=2").stderr
    assert "--draw does not apply" in tern("run", folder / "moods", *texts, "--draw=x").stderr


def test_list(serve, folder, tmp_path):
    (tmp_path / "tokens").write_text("# Ours\nsecret-token-of-the-test\n")
    flags = ("--token-file", tmp_path / "tokens")
    server = serve(folder, "--load", "ranker,unpooled", "--web-page=off", *flags)
    body = {"query": "fish", "texts": TEXTS}
    server.post("/rerank", body, {"Authorization": "Bearer secret-token-of-the-test"})
    shown = tern("list", server.url, *flags).stdout
    [row] = [line.split() for line in shown.splitlines() if line.startswith("ranker")]
    assert (row[1:3], row[5], row[-2:]) == (["1", "ready"], "1", ["rerank", "classify"])
    assert '{"pooling": "mean"}' in shown
    refused = tern("list", server.http_address)
    assert refused.returncode == 1
    assert "--token-file" in refused.stderr
