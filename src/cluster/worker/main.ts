// The worker's entry. One serves every rank of its process.
import { parentPort } from "node:worker_threads";
import type { NewMember } from "../messages.js";
import { Member } from "./member.js";

parentPort?.on("message", ({ settings, port }: NewMember) => new Member(settings, port));
