// Takes panels with their replies on stdin, and prints the fields that Grafana would hand to each for drawing.
const { readFileSync } = require('node:fs');
const data = require('@grafana/data');
const { lastValueFrom } = require('rxjs');
const { transformV2 } = require('./package/dist/cjs/result_transformer.cjs');

globalThis.window = {};
const transformers = new Map(Object.values(data.standardTransformers).map((each) => [each.id, each]));
data.standardTransformersRegistry.setInit(() =>
  [...transformers].map(([id, each]) => ({ id, name: each.name, transformation: async () => each })),
);

// As the datasource's Go half builds them: a frame for each series, or one with no fields.
function framesOf(target, result) {
  const frames = result.map(({ metric, value, values = [value] }) => {
    const legend = target.legendFormat?.replace(/\{\{(\w+)\}\}/g, (_, label) => metric[label] ?? '');
    const times = values.map(([seconds]) => Math.round(seconds * 1000));
    const numbers = values.map(([, text]) => Number(text.replace('Inf', 'Infinity')));
    const config = legend && legend !== '__auto' ? { displayNameFromDS: legend } : {};
    return [
      { name: 'Time', type: 'time', config: { interval: 1000 }, values: times },
      { name: metric.__name__ ?? 'Value', type: 'number', labels: metric, config, values: numbers },
    ];
  });
  return (frames.length ? frames : [[]]).map((fields) => data.createDataFrame({ refId: target.refId, fields }));
}

async function draw({ panel, results }) {
  const steps = panel.transformations ?? [];
  for (const { id } of steps) {
    if (!transformers.has(id)) throw new Error(`Grafana would skip the transformation ${id} in silence`);
  }
  const replies = { data: panel.targets.flatMap((target, place) => framesOf(target, results[place])) };
  const received = transformV2(replies, { targets: panel.targets }, {}).data;
  const frames = await lastValueFrom(data.transformDataFrame(steps, received));
  return frames.map((frame) => {
    for (const field of frame.fields) field.config.custom = panel.fieldConfig.defaults.custom;
    const padded = panel.type === 'state-timeline' ? data.applyNullInsertThreshold({ frame }) : frame;
    return Object.fromEntries(padded.fields.map((field) => [data.getFieldDisplayName(field, padded, frames), field.values]));
  });
}

Promise.all(JSON.parse(readFileSync(0, 'utf8')).map(draw)).then((drawn) => console.log(JSON.stringify(drawn)));
