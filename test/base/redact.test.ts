import fc from "fast-check";
import { expect, test } from "vitest";
import { redactCommand, redactText, redactUrls } from "../../src/base/redact.js";

const SEEDED = { seed: 11, numRuns: 3000 };
const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** One name, in each way that programs spell names. */
const spellings = (names) =>
  fc
    .tuple(fc.constantFrom(...names), fc.constantFrom("-", "_", ".", "camel", "Header", "UPPER"))
    .map(([name, style]) => {
      const words = name.split(" ");
      if (style === "camel") return words.map((word, index) => (index ? capital(word) : word)).join("");
      if (style === "Header") return words.map(capital).join("-");
      return style === "UPPER" ? words.join("_").toUpperCase() : words.join(style);
    });

const SECRET_NAMES = ["", "db ", "hf ", "x wandb ", "s3 "].flatMap((owner) =>
  "password,passwd,pass,pwd,passphrase,secret,client secret,token,auth,auth token,key,api key,private key,secret access key,credentials,authorization,cookie"
    .split(",")
    .map((name) => owner + name),
);
const ORDINARY_NAMES =
  "max tokens,tokenizer,author,keyframes,passes,num keys,pad token id,eos token,key dim,num key value heads,sort key,bypass,monkey,token limit,password file,compass,keyword,authority".split(
    ",",
  );

// A value is made of marks that occur nowhere else, so any part of it that survives is seen.
const valuesWith = (...characters) =>
  fc.array(fc.constantFrom("Ж", ...characters), { maxLength: 6 }).map((middle) => `Ж${middle.join("")}Ж`);
const anyValue = valuesWith(..." '\"\\&;,:=@/{}[]#\n");
const plainValue = valuesWith(..."/+=.-_@:");
const shellQuoted = (value) => `'${value.replaceAll("'", "'\\''")}'`;
const json = JSON.stringify;

const AS_ARGUMENTS = [
  (key, value) => [`--${key}`, value],
  (key, value) => [`-${key}`, value],
  (key, value) => ["config", "set", key, value],
  (key, value) => [`--${key}=${value}`],
  (key, value) => [`${key}=${value}`],
  (key, value) => [`--set=model.${key}=${value}`],
  (key, value) => ["-H", `${key}: Basic ${value}`],
];
const QUOTED_IN_TEXT = [
  (key, value) => json({ lr: 1, [key]: value, epochs: 2 }),
  (key, value) => json({ db: { [key]: [value, { old: value }] } }, null, 2),
  (key, value) => json({ config: json({ [key]: value }) }),
  (key, value) => json(["train", `--${key}`, value]),
  (key, value) => `train --${key} ${json(value)} --lr 1`,
  (key, value) => `${key} = ${json(value)}`,
  (key, value) => `${key}=${shellQuoted(value)} train`,
  (key, value) => `train --${key} ${shellQuoted(value)}`,
];
const PLAIN_IN_TEXT = [
  (key, value) => `train --${key} ${value} --lr 1`,
  (key, value) => `GET https://host/x?a=1&${key}=${value}&b=2 failed`,
  (key, value) => `Server=host;${key}=${value} ${value};Port=1`,
  (key, value) => `curl -H '${key}: Bearer ${value}' host`,
  (key, value) => `Host: a\n${key}: Bearer ${value}\nAccept: b`,
  (key, value) => `{'${key}': '${value}'}`,
  (key, value) => `{ ${key}: '${value}' }`,
];

const inText = (names) =>
  fc
    .oneof(
      fc.tuple(fc.constantFrom(...QUOTED_IN_TEXT), spellings(names), anyValue),
      fc.tuple(fc.constantFrom(...PLAIN_IN_TEXT), spellings(names), plainValue),
    )
    .map(([place, key, value]) => place(key, value));

test("no part of a value after a secret key survives, however the key is spelled and wherever it stands", () => {
  const check = (place, key, value) =>
    !redactCommand(["job", ...place(key, value)])
      .join()
      .includes("Ж");
  fc.assert(fc.property(fc.constantFrom(...AS_ARGUMENTS), spellings(SECRET_NAMES), anyValue, check), SEEDED);
  fc.assert(
    fc.property(inText(SECRET_NAMES), (text) => {
      expect([redactText(text), ...redactCommand(["sh", "-c", text, text])].join("\n")).not.toContain("Ж");
    }),
    SEEDED,
  );
});

test("a value after an ordinary key stays readable, in the same places", () => {
  const places = fc.constantFrom(
    ...AS_ARGUMENTS,
    ...[...QUOTED_IN_TEXT, ...PLAIN_IN_TEXT].map((place) => (key, value) => [place(key, value).replace("Bearer ", "")]),
  );
  fc.assert(
    fc.property(places, spellings(ORDINARY_NAMES), valuesWith(..."/.-"), (place, key, value) => {
      const command = ["job", ...place(key, value)];
      expect(redactCommand(command)).toEqual(command);
    }),
    SEEDED,
  );
});

test.each([
  ["redis://:hunter2@host:1", "redis://***@host:1"],
  ["--url=redis://me:a b@c@host", "--url=redis://***@host"],
  ["me:hunter2@host:6379", "me:***@host:6379"],
  ["https://host/x?token=a@b&page=2", "https://***&page=2"],
  ["https://host/x?sig=abc&page=2", "https://host/x?sig=***&page=2"],
  ["https://host/?next=%2Fx%3Ftoken%3Dabc", "https://host/?next=%2Fx%3Ftoken%3D***"],
  ["PGPASSWORD=a b", "PGPASSWORD=***"],
  ['{"password":1234,"lr":0.1}', '{"password":***,"lr":0.1}'],
  ["Server=h;Pwd={a;b};Port=1", "Server=h;Pwd=***;Port=1"],
  ["git@host:me/repo", "git@host:me/repo"],
  ["image:1@sha256:abc", "image:1@sha256:abc"],
])("the argument %s is recorded as %s", (word, recorded) => {
  expect(redactCommand(["job", word])).toEqual(["job", recorded]);
});

test.each([
  ["cannot reach redis://me:a b@host now", "cannot reach redis://***@host now"],
  ["curl -u me:hunter2 host", "curl -u me:*** host"],
  ["TOKEN=abc node train.js --lr 1", "TOKEN=*** node train.js --lr 1"],
  ["sent Bearer abc twice", "sent Bearer *** twice"],
  ["Check the user and password. The token is old.", "Check the user and password. The token is old."],
  ["python auth.py train", "python auth.py train"],
])("the text %j becomes %j", (text, redacted) => {
  expect(redactText(text)).toBe(redacted);
});

// Linear scans take seconds for all of these together. A quadratic one takes minutes for each.
test("hostile text of half a megabyte is redacted", () => {
  const units = [
    "a",
    "A",
    "aA",
    "a://",
    "://a:1 ",
    "a:",
    "@",
    "\\",
    '"',
    " ",
    "\n",
    "{",
    "key",
    "key ",
    "key=",
    "key:",
    "--key ",
    "?key=",
    ";key=",
    "'key=",
    '"key":',
    "-u ",
    "-u=",
    "a.",
    "1",
  ];
  for (const unit of units) {
    const hostile = unit.repeat(2 ** 19 / unit.length);
    const [, first, second] = redactCommand(["job", `--key${hostile}`, `${hostile}@ a://b:Ж@c`]);
    expect([first, second, redactUrls(`${hostile} a://b:Ж@c`)].some((text) => text.includes("Ж"))).toBe(false);
  }
});
