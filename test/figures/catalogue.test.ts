import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { catalogueHeader, renderCatalogue } from "../../scripts/generate-catalogue.mjs";
import { root } from "../../scripts/steps.mjs";
import { GRADES } from "../../src/figures/grades.js";
import { gpuChannels, gpuFigures, hostChannels, hostFigures } from "../../src/figures/reading.js";
import { EXCHANGE_LENGTH } from "../../src/probe/addon/exchange.js";

const namesOf = (entries) => entries.map(({ name }) => name);

test("the C++ catalogue is up to date (npm run generate)", async () => {
  expect(readFileSync(catalogueHeader, "utf8")).toBe(await renderCatalogue());
});

test("the built addon lays its figures out as TypeScript reads them", () => {
  expect(createRequire(import.meta.url)(join(root, "build/Release/tensorglass.node")).layout()).toEqual({
    hostChannels: namesOf(hostChannels),
    gpuChannels: namesOf(gpuChannels),
    hostFigures: namesOf(hostFigures),
    gpuFigures: namesOf(gpuFigures),
    gradeLetters: GRADES.map(([, letter]) => letter).join(""),
    exchangeLength: EXCHANGE_LENGTH,
  });
});

test("no two entries share a key of an export", () => {
  const [channels, figures] = [
    [...hostChannels, ...gpuChannels],
    [...hostFigures, ...gpuFigures],
  ];
  const lists = [
    figures.map(({ metric }) => metric),
    figures.map(({ exportKey }) => exportKey),
    figures.map(({ column }) => column?.[0]),
    channels.map(({ exportKey }) => exportKey),
    channels.map(({ timelineKey }) => timelineKey),
    channels.map(({ prometheus }) => prometheus?.[0]),
  ].map((keys) => keys.filter((key) => key !== undefined));
  for (const keys of lists) {
    expect(keys.length).toBeGreaterThan(4);
    expect([...new Set(keys)]).toEqual(keys);
  }
});
