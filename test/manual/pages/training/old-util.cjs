// tfjs-node calls this function, which Node 24 no longer has.
require("node:util").isNullOrUndefined ??= (value) => value == null;
