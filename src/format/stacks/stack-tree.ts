// Functions and the stacks made of them, each stored once.

/**
 * `native` is compiled code that JavaScript calls. `elsewhere` is another thread or process of the job, at work while this
 * thread waits. `other` is the engine's own work, and what could not be told.
 */
export const FRAME_KINDS = [
  "user",
  "framework",
  "library",
  "node",
  "native",
  "gc",
  "elsewhere",
  "idle",
  "other",
] as const;
export type FrameKind = (typeof FRAME_KINDS)[number];

/** The name of the frame that stands for all of this package's own. */
export const OWN_WORK = "(tensorglass)";

export interface FrameFields {
  name: string;
  /** Empty, with line 0, for what has no source. */
  file: string;
  /** The first of the function's lines that was sampled. */
  line: number;
  kind: FrameKind;
}

/** Stands alone, for the time of built-ins and native calls whose caller is not known. */
export const UNPLACED: FrameFields = {
  name: "(native call of an unknown function)",
  file: "",
  line: 0,
  kind: "native",
};

export interface Frame extends FrameFields {
  readonly id: number;
}

export class Stack {
  readonly children = new Map<Frame, Stack>();

  constructor(
    readonly id: number,
    readonly frame: Frame,
    /** Null for the empty stack, from which all others grow. */
    readonly parent: Stack | null,
  ) {}

  /** Outermost first. */
  get frames(): Frame[] {
    const frames: Frame[] = [];
    for (let stack: Stack = this; stack.parent; stack = stack.parent) frames.push(stack.frame);
    return frames.reverse();
  }
}

// Past the first limit only the user's frames make new stacks, and past the second none do.
const MAX_STACKS_OF_LIBRARIES = 20_000;
const MAX_STACKS = 50_000;

export class StackTree {
  readonly #frames = new Map<string, Frame>();
  readonly unknown = this.frame({ name: "(unknown)", file: "", line: 0, kind: "other" });
  readonly root = new Stack(0, this.unknown, null);
  #size = 1;

  frame({ name, file, line, kind }: FrameFields): Frame {
    const key = `${kind} ${line} ${name.length} ${name}${file}`;
    let frame = this.#frames.get(key);
    if (!frame) {
      if (this.#frames.size >= MAX_STACKS) return this.unknown;
      frame = { id: this.#frames.size, name, file, line, kind };
      this.#frames.set(key, frame);
    }
    return frame;
  }

  /** Where the tree is full, a frame of the same kind with no name stands in, so that no caller is blamed for it. */
  push(parent: Stack, frame: Frame): Stack {
    const known = parent.children.get(frame);
    if (known) return known;
    if (this.#size < (frame.kind === "user" ? MAX_STACKS : MAX_STACKS_OF_LIBRARIES)) return this.#add(parent, frame);
    if (frame.kind !== "user" && parent.parent && parent.frame.kind !== "user") return parent;
    if (this.#size >= MAX_STACKS) return this.root.children.get(this.unknown) ?? this.#add(this.root, this.unknown);
    const nameless = this.frame({ name: "(more)", file: "", line: 0, kind: frame.kind });
    return parent.children.get(nameless) ?? this.#add(parent, nameless);
  }

  #add(parent: Stack, frame: Frame): Stack {
    const stack = new Stack(this.#size++, frame, parent);
    parent.children.set(frame, stack);
    return stack;
  }
}
