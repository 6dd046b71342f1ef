export const byId = (id: string) => document.getElementById(id) as HTMLElement;

/** Strings among the children stay text. */
export function element(className: string, ...children: (Node | string)[]): HTMLElement {
  const made = document.createElement("div");
  made.className = className;
  made.append(...children);
  return made;
}

/** A canvas cannot use a CSS variable itself. */
export function colourOf(variable: string): string {
  const probe = document.body.appendChild(element(""));
  probe.style.color = `var(--${variable})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

const SERIES_COLOURS = 10;

export const seriesColour = (index: number) => colourOf(`series${index % SERIES_COLOURS}`);

export const faded = (colour: string, alpha: number) => colour.replace("rgb(", "rgba(").replace(")", `, ${alpha})`);
