// A shop whose search compares the word with its whole catalogue, for each request.
import express from "express";

const products = Array.from({ length: 60_000 }, (_, id) => Buffer.from(`a fine product with the number ${id}`));

function bestMatch(word) {
  let [best, most] = [0, 0];
  for (let id = 0; id < products.length; id++) {
    const name = products[id];
    let shared = 0;
    for (let at = 0; at < name.length; at++)
      for (let of = 0; of < word.length; of++) if (name[at] === word[of]) shared++;
    if (shared > most) [best, most] = [id, shared];
  }
  return best;
}

express()
  .get("/search/:word", (request, response) => response.json(bestMatch(Buffer.from(request.params.word))))
  .get("/health", (_, response) => response.send("ok"))
  .listen(process.env.PORT, "127.0.0.1");
