export const underTest: () => Promise<string>
