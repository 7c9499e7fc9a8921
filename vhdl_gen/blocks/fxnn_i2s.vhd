-- Clocks an I2S microphone, and takes the 24 bits of its left channel. A frame has 64 cycles of sck.
-- sck changes in RISES of every CYCLES cycles. A reset stops it, and the next frame starts right after that.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;

entity fxnn_i2s is
  generic (
    CHANGES : positive;
    CYCLES  : positive  -- At least three times as many
  );
  port (
    clk       : in  std_logic;
    rst       : in  std_logic;
    sck       : out std_logic;
    ws        : out std_logic;
    sd        : in  std_logic;
    out_valid : out std_logic := '0';  -- For one cycle. The word stays for over half a frame.
    out_data  : out std_logic_vector(23 downto 0)
  );
end entity fxnn_i2s;

architecture rtl of fxnn_i2s is
  signal owed              : natural range 0 to CYCLES - 1 := 0;
  signal changes_now, seen : std_logic                     := '0';
  signal halves            : unsigned(6 downto 0)          := (others => '1');  -- Of sck's cycles, in this frame
  signal word              : std_logic_vector(23 downto 0) := (others => '0');
begin
  sck      <= halves(0);
  ws       <= halves(6);
  out_data <= word;

  receive : process (clk)
  begin
    if rising_edge(clk) then
      seen        <= sd;
      out_valid   <= '0';
      changes_now <= to_logic(owed >= CYCLES - CHANGES);
      owed        <= choose(owed >= CYCLES - CHANGES, owed - (CYCLES - CHANGES), owed + CHANGES);
      if changes_now = '1' then
        halves <= halves + 1;
        -- A bit is taken just before sck rises, since some microphones change theirs on that edge. The first comes
        -- one cycle after ws has fallen.
        if halves(0) = '0' and halves >= 2 and halves <= 48 then
          word      <= word(22 downto 0) & seen;
          out_valid <= to_logic(halves = 48);
        end if;
      end if;
      if rst = '1' then
        halves    <= (others => '1');
        out_valid <= '0';
      end if;
    end if;
  end process receive;
end architecture rtl;
