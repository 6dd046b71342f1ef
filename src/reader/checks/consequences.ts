// One cause gives one finding. What follows from it is folded into it.
import { sentences } from "../../base/units.js";
import { isMakingName } from "../../format/format.js";
import { isWithin, lastNameOf } from "./blame.js";
import type { Finding } from "./finding.js";

type Kind = Finding["kind"];

interface Rule {
  causes: Kind[];
  consequences: Kind[];
  holds?(cause: Finding, consequence: Finding): boolean;
}

const isOfCard = ({ subject }: Finding) => subject?.shownIn === "gpu-memory" || subject?.shownIn === "tensor-memory";

const isOfMaking = ({ subject }: Finding) => isMakingName(lastNameOf(subject?.section ?? null));

const RULES: Rule[] = [
  {
    causes: ["outOfMemory"],
    consequences: ["hostLeak"],
    holds: (cause, growth) => isOfMaking(cause) && Boolean(growth.isNative),
  },
  { causes: ["outOfMemory"], consequences: ["nearOutOfMemory"], holds: isOfCard },
  { causes: ["outOfMemory"], consequences: ["leak"], holds: (cause, leak) => Boolean(cause.hasRise && leak.hasRise) },
  {
    causes: ["leak"],
    consequences: ["hostLeak"],
    holds: (cause, growth) => Boolean(cause.isNative && growth.isNative),
  },
  // Fresh memory takes longer to get than memory that is used again.
  {
    causes: ["leak"],
    consequences: ["slowingDown"],
    holds: (cause, slowing) => Boolean(cause.isNative) && isOfMaking(slowing),
  },
  {
    causes: ["slowerRequests"],
    consequences: ["slowingDown"],
    holds: (cause, slowing) => isWithin(slowing.subject?.section ?? null, cause.subject?.section as string),
  },
  { causes: ["reloadedModel"], consequences: ["repeatedPrompt"], holds: (cause, repeat) => cause.cost > repeat.cost },
  { causes: ["cpuBackend"], consequences: ["slowOp", "tinyOps", "idleGpu"] },
  { causes: ["launchBound"], consequences: ["tinyOps", "idleGpu"] },
  { causes: ["tinyOps"], consequences: ["slowOp"], holds: (cause, op) => cause.cost > op.cost },
  {
    causes: ["dataWait", "slowCode", "slowOp", "tinyOps", "readback", "reloadedModel", "cpuFallback"],
    consequences: ["idleGpu"],
    holds: (cause, idle) => cause.cost >= idle.cost / 2,
  },
];

/** `causes` has the cause of each finding that is left out. */
export function foldConsequences(raised: Finding[]): { findings: Finding[]; causes: Map<Finding, Finding> } {
  const causes = new Map<Finding, Finding>();
  for (const { holds = () => true, ...rule } of RULES) {
    for (const each of raised.filter((finding) => rule.consequences.includes(finding.kind) && !causes.has(finding))) {
      const cause = raised.find(
        (other) => rule.causes.includes(other.kind) && !causes.has(other) && holds(other, each),
      );
      if (cause) causes.set(each, cause);
    }
  }
  const findings = raised
    .filter((finding) => !causes.has(finding))
    .map((finding) => {
      const sequels = [...causes].map(([each, cause]) => cause === finding && each.sequel);
      return { ...finding, evidence: sentences(finding.evidence, ...sequels) };
    });
  return { findings, causes };
}
