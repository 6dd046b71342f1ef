export const h100Runs = { train: "tfjs-slow-data" };
