"""The buckets of `observe`: the same for every histogram, so that they add up anywhere."""

# From a microsecond to over a day, as 1, 2.5 and 5 times each power of ten. One more bucket holds the rest.
BUCKET_BOUNDS = (*(float(f"{digits}e{power}") for power in range(-6, 5) for digits in (1, 2.5, 5)), 1e5)
