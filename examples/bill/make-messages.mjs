// Prints a CSV file of 400 made-up messages: each request, about each product.
const PRODUCTS = ['road', 'gravel', 'folding', 'cargo', 'electric'].flatMap((kind) =>
  ['red', 'blue', 'green', 'black', 'white'].map((colour) => `${colour} ${kind} bike`),
);
const REQUESTS = [
  'When will my # be sent?',
  'The tracking page for my # shows nothing.',
  'Please deliver the # to my office.',
  'The # is marked as delivered but is not here.',
  'The # is too large. Can I swap it?',
  'I want to send the # back.',
  'I ordered a helmet and got a #.',
  'The return label for my # has expired.',
  'I was charged twice for the #.',
  'Please send an invoice for my #.',
  'My discount code was not applied to the #.',
  'Can I pay off the # early?',
  'The gears on my # keep slipping.',
  'I would like to book a service for my #.',
  'Which mudguards fit the #?',
  'The brakes of my # squeal in the rain.',
];

const texts = PRODUCTS.flatMap((product) => REQUESTS.map((request) => request.replace('#', product)));
console.log(['id,text', ...texts.map((text, index) => `M-${index + 1},${text}`)].join('\n'));
