"""What an agent's searches must find, through `Memory` with the default model. The memories are model-written."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crag_assets import Memory
from crag_assets.errors import CragError

NOW = datetime.now(UTC)
_LINES = Path(__file__).with_name("facts_over_time.txt").read_text(encoding="utf-8").splitlines()
PAIRS = [line.split(" | ") for line in _LINES if not line.startswith("#")]
OTHERS = [
    "The boiler was serviced by the landlord.",
    "I like walking along the canal.",
    "We watched a documentary about whales.",
    "My passport needs renewing.",
    "The tomatoes in the garden are ripe.",
    "I am saving up for a camera.",
    "Our neighbours are noisy at night.",
]
CHANGING = [
    "I live in Paris.",
    "i live in paris",
    "I live in Rome.",
    "I moved to Oslo.",
    "I now live in Paris.",
]
RAMBLING = (
    "Version control helps a team to keep track of changes. Small commits are easier to review than large ones. "
    "A branch should live for days and not for months. Tests run before every merge, and failures are fixed first. "
    "Releases are tagged, so that any of them can be rebuilt. "
) * 8


@pytest.fixture(scope="module")
def keep(tmp_path_factory):
    """Stores memories for a new user, and gives a function that searches them."""
    users = count()
    with Memory(tmp_path_factory.mktemp("home")) as memory:

        def store(*memories, **shared):
            user = str(next(users))
            memory.add_many(memories, user=user, **shared)
            return lambda query, k=1, **more: [
                one.text for one in memory.search(query, user=user, k=k, **more)
            ]

        yield store


def ago(days, text):
    return {"text": text, "time": NOW - timedelta(days)}


@pytest.mark.parametrize("speaker", ["user", "system", "Support", None])
def test_a_speakers_name_that_is_an_ordinary_word_stays_in_the_query(keep, speaker):
    notes = [
        f"The {name} table has an index on its id." for name in ("orders", "user", "products", "support")
    ]
    find = keep(
        *notes, "The operating system is Debian.", "The operating hours are nine to five.", speaker=speaker
    )
    assert find("user table") == [notes[1]]
    assert find("support table") == [notes[3]]
    assert find("operating system") == ["The operating system is Debian."]


@pytest.mark.parametrize("speaker", [None, "user", "Ada"])
def test_a_newer_fact_comes_first_and_the_older_is_still_found(keep, speaker):
    rome, berlin = "I moved from Paris to Rome", "We have now moved to Berlin"
    find = keep(ago(1, rome), ago(400, "I live in Paris"), *(ago(9, one) for one in OTHERS), speaker=speaker)
    assert find("Where do I live?") == find("Where did I say I live?") == [rome]
    assert "I live in Paris" in find("Where did I live before?", 2)
    assert find("Where do I live?", until=NOW - timedelta(30)) == ["I live in Paris"]
    find = keep("I live in Paris", rome, *OTHERS, berlin, speaker=speaker)
    for threshold in (0, 0.9):
        assert find("Where do I live?", 3, threshold=threshold) == [berlin, rome, "I live in Paris"]


@pytest.mark.parametrize(("replaces", "least"), [("yes", 19), ("no", 11)])
def test_facts_that_were_kept_aside(keep, replaces, least):
    right = 0
    for _, question, older, newer in [pair for pair in PAIRS[1::2] if pair[0] == replaces]:
        find = keep(ago(400, older), *(ago(50, one) for one in OTHERS), ago(1, newer), speaker="user")
        right += find(question) == [newer if replaces == "yes" else older]
    assert right >= least


@pytest.mark.parametrize(
    ("question", "told", "first"),
    [
        ("Where do I live?", ["I live in Paris.", "I live in Rome.", "I live in Paris."], 2),
        ("Where do I live?", ["I live in Paris.", "I live in Rome.", "I live in Oslo."], 2),
        (
            "Where do I live?",
            ["I live in Lisbon.", "I just moved to Berlin.", "I graduated from Leeds in June."],
            1,
        ),
        ("How much do I weigh?", ["I weigh 90 kg.", "I go to the gym on Thursdays these days."], 0),
        (
            "Which port does staging use?",
            ["The staging server uses port 80.", "The live server now uses port 443."],
            0,
        ),
        (
            "What did I say my favourite colour was?",
            ["My favourite colour is blue.", "My favourite colour is red."],
            1,
        ),
    ],
)
def test_only_a_memory_on_the_same_matter_replaces_a_fact(keep, question, told, first):
    assert keep(*(ago(90 - day, text) for day, text in enumerate(told)))(question) == [told[first]]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(CHANGING)), min_size=1, max_size=8))
def test_each_memory_comes_back_once_in_any_history_of_changes(keep, told):
    find = keep(*(ago(*one) for one in told))
    assert Counter(find("Where do I live?", 9)) == Counter(text for _, text in told)


def test_one_persons_news_does_not_replace_anothers_fact(keep):
    find = keep({"text": "I live in Paris", "speaker": "Ada"}, {"text": "I moved to Rome", "speaker": "Ben"})
    assert find("Where does Ada live?") == ["I live in Paris"]


def test_relative_dates_count_from_the_day_of_the_question_and_of_each_memory(keep):
    old, recent = "Last week I went to the seaside.", "The printer is out of ink."
    find = keep(ago(300, old), ago(7, recent), ago(1, "I feel fine."), *(ago(40, one) for one in OTHERS))
    assert find("What did I say last week?") == find("What did I say last week?", threshold=0.5) == [recent]
    assert find("What did we talk about yesterday?") == ["I feel fine."]
    assert find("What happened last week?", now=NOW - timedelta(300)) == [old]
    find = keep(ago(0, "Tomorrow I see the dentist."), ago(20, "Tomorrow I see the vet."), *OTHERS)
    assert find("Whom do I see tomorrow?") == ["Tomorrow I see the dentist."]


def test_the_day_asked_about_outweighs_a_closer_wording(keep):
    find = keep(
        ago(30, "I ate pizza."), ago(1, "Had ramen for dinner."), ago(1, "The bus was late."), *OTHERS
    )
    assert find("What did I eat yesterday?") == ["Had ramen for dinner."]


def test_a_wish_for_today_is_not_a_question_about_todays_memories(keep):
    find = keep(ago(90, "I only cook vegan dinners."), *OTHERS)
    assert find("What should I cook today?") == ["I only cook vegan dinners."]


@pytest.mark.parametrize(
    ("texts", "queries"),
    [
        (
            ["我养了一只猫叫小白", "我在上海的银行工作", "我最喜欢吃饺子", "周末我去爬山"],
            ["我的猫叫什么？", "银行", "饺子", "爬山"],
        ),
        (
            ["ラーメンが好きです", "東京に住んでいます", "犬を飼っています"],
            ["ラーメン", "どこに住んでいますか", "犬"],
        ),
        (["서울에 살아요", "고양이를 키워요", "김치를 좋아해요"], ["서울", "고양이", "김치"]),
        (
            ["Я живу в Москве", "У меня есть собака", "Я работаю врачом"],
            ["Москва", "Как зовут собаку?", "работа"],
        ),
        (["मुझे किताबें पसंद हैं", "मैं दिल्ली में रहता हूँ", "मेरे पास कुत्ता है"], ["किताब", "दिल्ली", "कुत्ता"]),
        (["أعيش في القاهرة", "أحب القهوة", "عندي سيارة حمراء"], ["قاهرة", "قهوة", "السيارة"]),
        (["ฉันชอบแมว", "ฉันอยู่กรุงเทพ", "ฉันกินข้าวผัด"], ["แมว", "กรุงเทพ", "ข้าวผัด"]),
        (
            ["Ich wohne in München", "Mein Hund heißt Bello", "J'adore le café"],
            ["Munchen", "Wie heißt mein Hund?", "cafe"],
        ),
    ],
)
def test_words_are_found_in_any_script(keep, texts, queries):
    find = keep(*texts, *OTHERS, speaker="user")
    assert [find(query)[0] for query in queries] == texts


@pytest.mark.parametrize("speaker", [None, "user", "assistant"])
def test_an_answer_deep_in_a_long_turn_is_found(keep, speaker):
    long = f"{RAMBLING}By the way, the spare key is under the blue flowerpot. {RAMBLING}"
    find = keep(*OTHERS[:3], {"text": long, "speaker": speaker}, *OTHERS[3:], speaker=speaker and "user")
    assert find("Where is the spare key?") == [long]


def test_the_assistants_turn_comes_first_when_it_is_asked_for(keep):
    asked, advice = "My basil keeps wilting.", "Water the basil every morning, and keep it out of draughts."
    find = keep({"role": "user", "content": asked}, {"role": "assistant", "content": advice}, *OTHERS)
    assert find("What did you recommend for my basil?") == [advice]
    assert find("What is wrong with my basil?") == [asked]


@pytest.mark.parametrize("copies", [6, 700])
def test_copies_come_after_everything_else(keep, copies):
    find = keep(
        "I like sushi.", *["I like pizza.", "i really like pizza!"] * (copies // 2), "I do not like pizza."
    )
    found = find("What food do I like?", 5)
    assert {"I like sushi.", "I do not like pizza."} < set(found[:3])
    assert len(found) == 5


def test_rewordings_leave_room_for_something_else(keep):
    pizza = [
        "I like pizza.",
        "I do like pizza.",
        "I love pizza.",
        "I like pizza a lot.",
        "Pizza is what I like.",
    ]
    assert "I like sushi." in keep("I like sushi.", *pizza, "I enjoy pizza.", *OTHERS)(
        "What food do I like?", 5
    )


def test_a_threshold_leaves_out_what_is_beside_the_point(keep):
    find = keep("We adopted a puppy called Biscuit.", "我最喜欢吃饺子", "周末我去爬山", *OTHERS)
    assert find("What is my dog called?", 5, threshold=0.3) == ["We adopted a puppy called Biscuit."]
    assert find("饺子", 5, threshold=0.3) == ["我最喜欢吃饺子"]
    assert find("Who won the chess championship?", 5, threshold=0.3) == []
    with pytest.raises(CragError, match="threshold"):
        find("dog", threshold=2)


def test_a_threshold_reaches_past_the_shortlist(keep):
    puppy = "Biscuit is a puppy."
    find = keep(ago(90, puppy), *(ago(1, f"I paid my invoice {number}.") for number in range(40)))
    assert find("Which pet did I mention yesterday?", 5, threshold=0.3) == [puppy]


@pytest.mark.slow
def test_the_multilingual_model_matches_meaning_across_languages(tmp_path):
    texts = [
        "我养了一只小狗",
        "Я работаю врачом в больнице",
        "Ich wohne seit zwei Jahren in München",
        "Me encanta la pizza",
    ]
    queries = ["我有什么宠物？", "What is my job?", "どこに住んでいますか", "Quel est mon plat préféré ?"]
    with Memory(tmp_path, embedding="multilingual") as memory:
        memory.add_many([*texts, *OTHERS], user="ada", speaker="user")
        assert [memory.search(query, user="ada", k=1)[0].text for query in queries] == texts
