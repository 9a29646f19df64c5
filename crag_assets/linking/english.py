"""What the finder knows of English, and of how people talk about titles."""

import math

from crag_assets.sources.spelling import fold, word_set

UNLISTED = 16.0
"""The rarity of a word that occurs less than once in a million."""

ARTICLES = word_set("the a an")
SMALL_WORDS = ARTICLES | word_set("of and or in on at to for from with by vs de la le as is n")

SHOP_TALK = word_set(
    "movie movies film films flick cinema book books novel series show shows trilogy sequel sequels prequel "
    "remake franchise director actor actress plot scene trailer ending spoiler spoilers genre horror comedy "
    "comedies thriller thrillers drama romance romantic action adventure fantasy mystery crime western "
    "musical noir documentary anime animation animated slasher zombie zombies vampire vampires superhero "
    "superheroes romcom sci fi scifi psychological supernatural suspense gore classic masterpiece favorite "
    "favourite request suggestion suggestions edit netflix hulu amazon hbo disney marvel pixar youtube imdb "
    "reddit hollywood bollywood oscar oscars thanks thank cheers hello hi hey please sorry wow lol lmao haha "
    "omg wtf imo imho tbh btw ftw tia idk op yes yeah yep yup nope ok okay oh awesome amazing brilliant "
    "excellent fantastic perfect beautiful incredible nice cool enjoy agreed exactly definitely absolutely "
    "seconded sharing underrated merry happy christmas holidays"
)
"""Words that requests and replies are full of, whatever their share of English at large."""
_SHOP_TALK_RARITY = 5.5

VERDICTS = word_set("liked love loves loved enjoyed hate hates hated disliked watched rewatched")
"""Words that a title usually follows."""
CUES = VERDICTS | word_set(
    "like likes enjoy watch watching see seen saw "
    "read reading played try recommend suggest about out called especially also maybe than except but not "
    "second favorite favourite"
)
"""Words that a title often follows."""
WORKS = word_set(
    "movie movies film films book books novel novels game games something anything stuff more others ones"
)
"""Before "like", these make a title all but certain. So do "similar to" and "such as"."""
LIKE, SIMILAR, TO_AS = word_set("like"), word_set("similar such"), word_set("to as")
PRONOUNS = word_set("it this that these those them you me")
SELF = word_set("i im ive id ill")
JOINERS = word_set("and or")
AFTERWORDS = word_set(
    "is was has were are but too movies films series trilogy franchise by with for fits maybe please yesterday"
)
"""Words that often follow a title."""
DETERMINERS = word_set("a an the my your his her their our this that some any no very so really of i you")
CREDITS = word_set("by with starring director actor actress")
WITH, BEFORE_WITH = word_set("with"), word_set("wrong go start begin obsessed love")
SINGULAR = word_set("is was has")
LINKS = word_set("of the de")
"""Words that join two capitalised words into one longer name."""


def word_rarities() -> dict[str, float]:
    """Minus the log of each word's frequency."""
    import wordfreq

    rarest_first = reversed(wordfreq.get_frequency_dict("en", "small").items())
    rarities = {fold(word): round(-math.log(share), 2) for word, share in rarest_first}
    # wordfreq lumps numbers of several digits together.
    rarities |= {str(number): 8.5 if number <= 100 else 11.0 for number in range(10, 2040)}
    return rarities | {
        word: min(rarities.get(word, UNLISTED), _SHOP_TALK_RARITY) for word in sorted(SHOP_TALK)
    }
