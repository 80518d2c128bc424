"""Limits that both sides rely on. docs/settings.md lists them."""

MIB = 1 << 20
GIB = 1 << 30

REQUEST_BYTES = 32 * MIB
NAME_CHARS = 512  # a run, key, lane, phase, metric or label name
TEXT_CHARS = 1024  # a label value, a phase attribute or a phase's error
TRACEBACK_CHARS = 64 * 1024
CONFIG_BYTES = 1 * MIB
NESTING = 100  # levels of a configuration, or of a rollout's `info` and `messages`
STEP_MAGNITUDE = 2**53  # exact in JSON and in Prometheus
ATTRIBUTES = 32  # of one phase, and labels of one metric

# For each request.
DECODED_BYTES = 192 * MIB  # as `weighing` reckons them
JSON_VALUES = 3_000_000
INFLATED_TOKEN_BYTES = 2 * GIB
UPLOAD_BATCHES = 65_536
UPLOAD_STEPS = 500_000
UPLOAD_RECORDS = 250_000  # rollouts, metrics, readings and blocks of steps
UPLOAD_ROLLOUT_PARTS = 32_768
UPLOAD_TARGETS = 8_192
SPANS = 100_000
WEBHOOK_ALERTS = 4_096

# For each run.
KEYS = 20_000
LANES = 16_384
PHASE_NAMES = 2_000
METRIC_NAMES = 1_000
LABEL_SETS = 4_096  # for each metric name
METRIC_SERIES = 50_000  # over all names
TARGETS = 4_096

# For each training process.
BUFFERED_STEP_BYTES = 16 * MIB
BUFFERED_PHASES = 40_000
BUFFERED_SERIES = 10_000  # distinct names and label sets between two flushes
OUTBOX_BYTES = 12 * MIB
OPEN_PHASES = 20_000  # listed in one heartbeat
