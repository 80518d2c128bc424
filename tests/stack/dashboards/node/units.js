// Prints those of its arguments that Grafana does not know as units.
const { getValueFormatterIndex } = require('@grafana/data');

const known = getValueFormatterIndex();
console.log(JSON.stringify(process.argv.slice(2).filter((unit) => !(unit in known) && !unit.startsWith('suffix:'))));
