// Takes pairs of values and a variable on stdin, and prints what Grafana puts into a query for each.
const { readFileSync } = require('node:fs');
const { interpolateQueryExpr } = require('./package/dist/cjs/escaping.cjs');

const pairs = JSON.parse(readFileSync(0, 'utf8'));
console.log(JSON.stringify(pairs.map(([values, variable]) => interpolateQueryExpr(variable.multi ? values : values[0], variable))));
