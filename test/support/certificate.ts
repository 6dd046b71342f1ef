import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { findProgram } from "../../scripts/steps.mjs";

/** Writes a key and a self-signed certificate for 127.0.0.1 into the folder, and gives their paths. */
export function certificateIn(folder) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => join(folder, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  execFileSync(findProgram("openssl"), [...request, "-keyout", key, "-out", cert], { stdio: "ignore" });
  return { key, cert };
}
