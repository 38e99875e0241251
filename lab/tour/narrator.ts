import { styleText } from 'node:util';

const started = performance.now();
const COLOUR = process.stdout.isTTY && !process.env.NO_COLOR;

export function step(title: string): void {
  const seconds = String(Math.round((performance.now() - started) / 1_000)).padStart(3);
  console.log(`\n[${seconds} s] ${COLOUR ? styleText('bold', title) : title}`);
}

export function say(text: string): void {
  console.log(text.trimEnd().replace(/^(?=.)/gm, ' '.repeat(8)));
}
