import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simulator
from feedback_plugins import InputError
from simulator.scenario.json_schema import json_schema
from simulator.scenario.loading import bundled
from simulator.scenario.sweep import resolved
from simulator.scenario.yaml_text import read_yaml, write_yaml
from simulator.study.planning.plan import make_plan

CLEAN = """\
description: Канал 测试
channel: {model: uma, carrier_hz: 4e9}
link:
  snr_db: [0,10,20]
codecs:
  - {id: pca, ratio: 1/16}
"""


def plan_of(tmp_path, text, *overrides):
    path = tmp_path / "мой 场景 1.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return make_plan(path, overrides)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("1/16", "0.0625").replace("4e9", "4_000_000_000"),
        CLEAN.replace("1/16", "1 / 16").replace("4e9", "'4.0E+9'"),
        "---\n" + CLEAN + "feedback:\n  # reports: 4\n",
    ],
)
def test_files_as_people_save_them_give_the_same_study(tmp_path, text):
    found, clean = plan_of(tmp_path, text), plan_of(tmp_path, CLEAN)
    assert found.cases[0].key == clean.cases[0].key
    assert found.scenario.description == "Канал 测试"
    assert (clean.scenario.channel.carrier_hz, clean.cases[0].ratio) == (4e9, 0.0625)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  snr_db", "\tsnr_db", "line 4: a tab"),
        ("channel: ", "channel:\xa0", "line 2: a no-break space"),
        ("description: ", "description:\xa0", "line 1: a no-break space"),
        ("codecs:", "link: {}\ncodecs:", "line 5: the key 'link' is a duplicate of the one on line 3"),
        ("[0,10,20]", "2,5", "line 4: '2,5' has a decimal"),
        ("[0,10,20]", "[2,5, 10]", "line 4: '2,5' has a decimal"),
        ("1/16", "0,0625", "line 6: '0,0625' has a decimal"),
        ("1/16", "[0,0625]", "line 6: '0,0625' has a decimal"),
        ("4e9", "3,5e9", "line 2: '3,5e9' has a decimal"),
        ("snr_db", "snr", "line 4: link.snr: unknown key 'snr'. Did you mean 'snr_db'"),
        ("carrier_hz", "carier_hz", "line 2: channel.carier_hz: .* Did you mean 'carrier_hz'"),
        ("model: uma", "model: UMa", "channel.model: unknown channel model 'UMa'. Did you mean 'uma'"),
        ("model: uma, ", "", "channel.model: is required"),
        ("id: pca", "id: csi-net", "line 6: codecs.0: unknown codec 'csi-net'. Did you mean 'csinet'"),
        ("ratio:", "ration:", "codecs.0.ration: .* Did you mean 'ratio'"),
        ("1/16", "16", "codecs.0.ratio: should be less than or equal to 1, not 16"),
        ("1/16", "1/0", "codecs.0.ratio: should be a number such as"),
        ("1/16", "1e-9", "leaves none of the [0-9]+ values"),
        ("1/16", "[1/4, 0.25]", "'pca ratio=1/4' is listed twice"),
        ("4e9", ".nan", "channel.carrier_hz"),
        ("4e9", "true", "'carrier_hz' cannot be true"),
        ("link:", "link:\n  precoder: zff", "line 4: link.precoder: unknown precoder 'zff'. Did you mean 'zf'"),
        ("link:", "link:\n  precoder: zf\n  users: 33", "line 5: link.users: 33 users"),
        ("link:", "ofdm: {subcarriers: 1000000000}\nlink:", "line 3: ofdm.subcarriers: should be less than"),
        ("link:", "bs: {rows: 4000, columns: 4000}\nlink:", "over the limit of 4096"),
        ("link:", "feedback: {taps: 2000}\nlink:", "feedback.taps: 2000 is beyond the 1024 subcarriers"),
        ("link:", "feedback: {warmup: 1}\nlink:", "feedback.warmup"),
        ("link:", "drops: {train: 0}\nlink:", "a codec that trains needs training drops"),
        ("link:", "baseline: pcb\nlink:", "baseline: .* Did you mean 'pca'"),
        ("link:", "sweep: {channel.speed: [3]}\nlink:", "Did you mean 'speed_kmh'"),
        ("link:", "plots: [{x: bitz, y: rate}]\nlink:", "Did you mean 'bits'"),
        ("4e9", "!!python/object/apply:os.getcwd []", "line 2: could not determine a constructor"),
        ("4e9", "[" * 5000, "nested deeper than the limit"),
        ("4e9", "&a [*a]", "over the limit of 100,000 values"),
        ("4e9}", "4e9}\n#" + "x" * 300_000, "256 kB at most"),
    ],
    ids=lambda value: value[:24],
)
def test_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        plan_of(tmp_path, CLEAN.replace(old, new))


def test_an_alias_bomb_and_a_huge_sweep_are_refused(tmp_path, small):
    levels = "".join(f"k{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 12))
    with pytest.raises(InputError, match="aliases written out"):
        plan_of(tmp_path, "k0: &a0 [x]\n" + levels)
    with pytest.raises(InputError, match="1,000,000 points are over the limit"):
        make_plan(small | {"sweep": {key: list(range(1, 101)) for key in ("seed", "bs.rows", "link.users")}})


def test_overrides_are_yaml(tmp_path):
    plan = plan_of(
        tmp_path, CLEAN, "link.snr_db=5", "codecs.0.ratio=[1/4, 1/8]", "bs.rows=2", "sweep.ue.antennas=[1, 2]"
    )
    assert [(case.setting.label, case.channels.setup.rx) for case in plan.cases[1:3]] == [
        ("pca ratio=1/8", 1),
        ("pca ratio=1/4", 2),
    ]
    assert (plan.scenario.link.snr_db, plan.scenario.setup.tx) == ((5,), 64)


def test_labels_show_what_tells_settings_apart(small):
    codecs = [{"id": "pca", "ratio": ["1/4", "1/8"], "quantizer_bits": bits} for bits in (2, 3)]
    settings = [
        case.setting for case in make_plan(small | {"codecs": [*codecs, {"id": "none", "label": "blind"}]}).cases
    ]
    assert [(setting.label, setting.series) for setting in settings[2:]] == [
        ("pca ratio=1/4 quantizer_bits=3", "pca quantizer_bits=3"),
        ("pca ratio=1/8 quantizer_bits=3", "pca quantizer_bits=3"),
        ("blind", "blind"),
    ]


@pytest.mark.parametrize("sweep", [{}, {"channel.model": ["uma", "cost2100-outdoor"], "ofdm.subcarriers": [24, 48]}])
def test_the_resolved_scenario_is_the_same_study(tmp_path, small, sweep):
    plan = make_plan(small | {"sweep": sweep, "feedback": {}})
    again = plan_of(tmp_path, write_yaml(resolved(plan.scenario, plan.points)))
    assert [case.key for case in again.cases] == [case.key for case in plan.cases]
    assert [case.key for case in make_plan(plan.scenario).cases] == [case.key for case in plan.cases]


@given(st.text("abc019 \t\n:-,.[]{}&*!|>'\"#%@?<=é", max_size=40) | st.binary(max_size=20))
def test_any_text_is_read_or_refused(text):
    try:
        _, lines = read_yaml(text if isinstance(text, bytes) else text.encode())
    except InputError as error:
        assert str(error)
    else:
        assert all(line >= 1 for line in lines.values())


@pytest.mark.parametrize("name", bundled())
def test_bundled_scenarios_are_valid_and_fit_the_json_schema(name):
    assert make_plan(name).cases and simulator.load(name).description
    jsonschema.validate(read_yaml(bundled()[name].read_bytes())[0], json_schema())


@pytest.mark.parametrize("change", [{"codecs": [{"id": "pca", "ration": 1}]}, {"bs": {"rows": 0}}, {"chanel": {}}])
def test_the_json_schema_refuses_mistakes(small, change):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(small | change, json_schema())


def test_a_sweep_discards_nothing_that_was_asked_for(tmp_path):
    text = CLEAN + "sweep: {link.users: [1, 2], channel: [{model: umi}, {model: rma}]}"
    points = [point.scenario for point in plan_of(tmp_path, text, "link.users=4", "channel.speed_kmh=100").points]
    assert [(each.link.users, each.channel.speed_kmh) for each in points] == [(4, 100)] * 2


@pytest.mark.parametrize("word", ["none", "None"])
def test_none_is_read_as_labels_and_the_manual_write_it(word):
    def plan(nothing):
        codecs = [{"id": "pca", "quantizer_bits": [nothing, 4]}]
        scenario = {"channel": {"model": "cost2100-indoor", "time_model": nothing}, "codecs": codecs}
        return make_plan(scenario | {"link": {"throughput": "none"}, "feedback": {"taps": 32, "first_tap": 0}})

    spelled, null = ([(case.key, case.setting.label) for case in plan(each).cases] for each in (word, None))
    assert spelled == null and null[0][1] == "pca quantizer_bits=none"
