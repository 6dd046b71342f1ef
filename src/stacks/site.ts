// Public declarations reach this file, so it uses none of Node's types.
export interface Site {
  file: string;
  line: number;
}
