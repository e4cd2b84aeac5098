// Prints 400 made-up tickets as JSON lines. Two of them have a subject and no text.
const TROUBLES = ['is a week late', 'was charged twice', 'came in the wrong size'];

for (let number = 1; number <= 400; number++) {
  const text = number % 200 === 0 ? '' : `Hello, my order ${number} ${TROUBLES[number % TROUBLES.length]}.`;
  console.log(JSON.stringify({ id: `T-${number}`, subject: `Where is order ${number}?`, text }));
}
