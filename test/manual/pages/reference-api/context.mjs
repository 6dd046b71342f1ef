globalThis.train = async () => 0.5;
