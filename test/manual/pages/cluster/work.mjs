// Stands for the work of a rank. Rank 2 has a slow disk.
import { setTimeout as sleep } from "node:timers/promises";

export const loadBatch = () => sleep(process.env.RANK === "2" ? 100 : 10);

export const trainOn = () => sleep(60, 0.25 * (1 + Number(process.env.RANK)));
