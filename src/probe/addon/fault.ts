/** A failed call, as native/base/fault.h has it. */
export interface Fault {
  call: string;
  code: number;
}
