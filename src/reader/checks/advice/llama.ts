import type { Advice } from "./advice.js";

const keepSequence =
  "The library then evaluates only what follows the part that is the same, so put what changes last.";

export const llamaAdvice: Advice = {
  shareModel: "Call loadModel() once, and share the model.",
  leaks: {
    model:
      "Call loadModel() once, and share the model. Where it is needed only now and then, await model.dispose() when you are done.",
    context:
      "Make one context and keep it, or await context.dispose() when you are done with each. The garbage collector does not see a context's memory, so it is in no hurry to free it.",
    sequence:
      "Call sequence.dispose() when you are done with each, or keep one and use it again. Disposing of a chat session frees its sequence only with autoDisposeSequence: true.",
  },
  threads: (cores) =>
    `Pass maxThreads: ${cores} to getLlama(). By default it takes at least four threads, and counts the machine's cores, not a container's.`,
  repeats: {
    freshContext: `Make one context and one sequence, and use them for every prompt. ${keepSequence}`,
    clearedHistory: `Keep the sequence, and neither dispose of it nor call clearHistory() between prompts. ${keepSequence} Prompts that begin differently each need a sequence of their own.`,
    sameInput:
      "Keep the result of each input, as in a Map, or drop the duplicates first. If the same prompt must be answered anew, give it a sequence of its own.",
    contextShift:
      "Give createContext() a contextSize that holds the prompt and the answer, or lower maxTokens. Otherwise raise contextShiftSize, or contextShift.size in a chat, so that it shifts less often.",
  },
};
