import type { Advice } from "./advice.js";

export const transformersAdvice: Advice = {
  repeats: {
    freshContext:
      "Each call of generate() begins with an empty cache. Call it with return_dict_in_generate: true, and pass the past_key_values that it returns to the next call whose prompt continues that text. A call changes the cache that it gets, so pass a copy where several prompts share a start.",
  },
};
