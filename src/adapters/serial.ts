let latest = 0;

/** One count for all adapters, so that tensors of different frameworks can be put in order. */
export const nextSerial = () => ++latest;
