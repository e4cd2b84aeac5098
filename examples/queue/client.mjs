// An ordinary program that calls OpenAI. The SDK reads its address from OPENAI_BASE_URL, and its key from OPENAI_API_KEY.
import OpenAI from 'openai';

const completion = await new OpenAI().chat.completions.create({
  model: 'gpt-6-luna',
  messages: [{ role: 'user', content: 'Apologise for a late parcel, in one sentence.' }],
  safety_identifier: 'customer-17',
});
console.log(completion.choices[0].message.content);
