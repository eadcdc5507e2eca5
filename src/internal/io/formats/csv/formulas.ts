/** A spreadsheet runs a cell that starts like a formula. An apostrophe before it keeps it text. */

/** Text that already has apostrophes gets one more, so that `restoreFormula` undoes this exactly. */
export const escapeFormula = (text: string): string => /^'*\s*[-=+@\t\r＝＋－＠]/.test(text) ? `'${text}` : text

export const restoreFormula = (text: string): string => /^'+\s*[-=+@\t\r＝＋－＠]/.test(text) ? text.slice(1) : text
