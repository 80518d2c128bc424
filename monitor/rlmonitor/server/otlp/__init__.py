"""OpenTelemetry, both ways: phases go out as spans, and spans come in as phases."""

RUN_ATTRIBUTE = "rlmonitor.run"
LANE_ATTRIBUTE = "rlmonitor.lane"
RECEIVER = "otlp"  # the sender of every phase that came in as a span
