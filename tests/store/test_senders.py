from hypothesis import given
from hypothesis import strategies as st

from rlmonitor.schema.records import Process
from rlmonitor.store.senders import SenderRecord


@given(st.lists(st.integers(0, 30)))
def test_each_sequence_number_is_admitted_once_in_any_order(numbers):
    sender, seen = SenderRecord(number=1, attempt=1, job="job", process=Process(id="p")), set()
    for number in numbers:
        assert sender.admit(number) == (number not in seen)
        seen.add(number)
    assert len(sender.stored) == sum(number - 1 not in seen for number in seen)
