// Public declarations reach this file, so it uses none of Node's types.
export interface Site {
  file: string;
  line: number;
}

export const formatSite = ({ file, line }: Site) => `${file}:${line}`;

/** With the file's name only. */
export const formatShortSite = ({ file, line }: Site) => `${file.split(/[\\/]/).at(-1)}:${line}`;
