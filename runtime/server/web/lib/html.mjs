// Markup becomes elements and text nodes, never an HTML string, so whatever is put into it stays text.

import htm from "htm";
import { h } from "preact";

/** @type {(strings: TemplateStringsArray, ...values: unknown[]) => View} */
export const html = htm.bind(h);
