// Stands for a database that becomes slow after its first queries.
import { setTimeout as sleep } from "node:timers/promises";

let queries = 0;

export const query = (id) => sleep(++queries > 140 ? 100 : 10, { id, count: 3 });
