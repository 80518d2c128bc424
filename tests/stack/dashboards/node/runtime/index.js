// The little of a running Grafana that the datasource's escaping and result code import.
exports.config = { featureToggles: { prometheusSpecialCharsInLabelValues: true } };
