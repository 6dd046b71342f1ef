// The worker's entry. One serves every rank of its process.
import { parentPort } from "node:worker_threads";
import { native } from "../../../probe/addon/load.js";
import type { NewMember } from "../worker-messages.js";
import { Member } from "./member.js";

native().addon?.countAsProfilerThread();
parentPort?.on("message", ({ settings, port }: NewMember) => new Member(settings, port));
