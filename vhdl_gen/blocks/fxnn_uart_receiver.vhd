-- Receives bytes with a start bit, eight data bits and a stop bit. One whose stop bit is low is dropped.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_uart_receiver is
  generic (
    STEP : positive  -- The share of a bit that one cycle takes, times 2^20
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    pin       : in  std_logic;
    out_valid : out std_logic := '0';
    out_data  : out byte
  );
end entity fxnn_uart_receiver;

architecture rtl of fxnn_uart_receiver is
  -- Two registers bring the pin into this clock's domain, and the third finds its edges.
  signal seen  : std_logic_vector(1 to 3) := "111";
  signal phase : unsigned(20 downto 0)    := (others => '0');  -- Its top bit is high in the middle of each bit.
  signal rest  : natural range 0 to 10    := 0;                -- Bits
  signal bits  : byte;
begin
  out_data <= bits;

  receive : process (clk)
  begin
    if rising_edge(clk) then
      seen      <= pin & seen(1 to 2);
      phase     <= ('0' & phase(19 downto 0)) + STEP;
      out_valid <= '0';
      if rest = 0 then
        phase <= to_unsigned(2 ** 19 + STEP, 21);
        if seen(2 to 3) = "01" then
          rest <= 10;
        end if;
      elsif phase(20) = '1' then
        rest <= rest - 1;
        if rest = 10 and seen(2) = '1' then
          rest <= 0;  -- It was only a spike.
        elsif rest = 1 then
          out_valid <= seen(2);
        else
          bits <= seen(2) & bits(7 downto 1);
        end if;
      end if;
      if rst = '1' then
        rest <= 0;
      end if;
    end if;
  end process receive;
end architecture rtl;
