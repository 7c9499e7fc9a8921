-- Joins the NPU's streams to frames on a serial line; fxnn_serial_pkg describes those.
--
-- Each frame resets the core, which then takes transfers from it. So a frame can always be sent again, and none needs
-- to be stored. The answer starts once the whole frame has proved sound, and runs to the core's tlast.
-- With a microphone, the core runs its program by itself while `listening`, and fxnn_announcer starts the answers.

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;

use work.fxnn_pkg.all;
use work.fxnn_serial_pkg.all;

entity fxnn_npu_link is
  generic (
    IDENTITY         : std_logic_vector(63 downto 0);
    DEPTH            : positive;  -- Of the queue for bytes that come while the core is busy
    STYLE            : string;
    HAS_MICROPHONE   : boolean := false;
    LISTENS_AT_FIRST : boolean := false
  );
  port (
    clk            : in  std_logic;
    rst            : in  std_logic;
    received_valid : in  std_logic;
    received_data  : in  byte;
    answer_valid   : out std_logic;
    answer_ready   : in  std_logic;
    answer_data    : out byte;
    overrun        : in  std_logic := '0';
    listening      : out std_logic;

    core_resetn : out std_logic;
    from_host   : out std_logic;
    to_valid    : out std_logic;
    to_ready    : in  std_logic;
    to_data     : out byte;
    from_valid  : in  std_logic;
    from_ready  : out std_logic;
    from_data   : in  byte;
    from_last   : in  std_logic
  );
end entity fxnn_npu_link;

architecture rtl of fxnn_npu_link is
  signal restart                        : std_logic := '1';
  signal has_lost, prepares             : std_logic := '0';
  signal opening, accepted, is_whole    : std_logic;
  signal has_byte, has_room             : std_logic;
  signal start, is_sending, will_listen : std_logic;
  signal data, asked_count, asked_tag   : byte;
  signal count, tag                     : byte;
begin
  core_resetn <= not (restart or prepares);
  from_host   <= not prepares;
  is_whole    <= accepted and not has_lost;

  only_answers : if not HAS_MICROPHONE generate
    start       <= is_whole;
    count       <= asked_count;
    tag         <= asked_tag;
    will_listen <= '0';
    listening   <= '0';
  end generate only_answers;

  listens : if HAS_MICROPHONE generate
    announcer : entity work.fxnn_announcer
      generic map (
        LISTENS_AT_FIRST => LISTENS_AT_FIRST
      )
      port map (
        clk         => clk,
        rst         => rst,
        opening     => opening,
        accepted    => is_whole,
        asked_count => asked_count,
        asked_tag   => asked_tag,
        has_result  => from_valid,
        overrun     => overrun,
        is_sending  => is_sending,
        will_listen => will_listen,
        listening   => listening,
        start       => start,
        count       => count,
        tag         => tag
      );
  end generate listens;

  watch : process (clk)
  begin
    if rising_edge(clk) then
      restart  <= rst or opening;
      prepares <= will_listen;
      has_lost <= (has_lost or (has_byte and not has_room)) and not restart;
    end if;
  end process watch;

  frames_in : entity work.fxnn_frame_receiver
    generic map (
      SAMPLE_BYTES => 1,
      MOST_SAMPLES => 1,
      ANY_LENGTH   => true
    )
    port map (
      clk       => clk,
      rst       => rst,
      in_valid  => received_valid,
      in_data   => received_data,
      busy      => '0',
      opening   => opening,
      out_valid => has_byte,
      out_data  => data,
      out_place => open,
      accepted  => accepted,
      count     => asked_count,
      tag       => asked_tag
    );

  queue : entity work.fxnn_fifo
    generic map (
      DEPTH => DEPTH,
      WIDTH => 8,
      STYLE => STYLE
    )
    port map (
      clk       => clk,
      rst       => restart,
      in_valid  => has_byte,
      in_ready  => has_room,
      in_data   => data,
      out_valid => to_valid,
      out_ready => to_ready,
      out_data  => to_data
    );

  frames_out : entity work.fxnn_frame_sender
    generic map (
      OUTPUT_BYTES => (0 => 1),
      IDENTITY     => IDENTITY
    )
    port map (
      clk         => clk,
      rst         => restart,
      start       => start,
      count       => count,
      tag         => tag,
      busy        => is_sending,
      in_valid(0) => from_valid,
      in_ready(0) => from_ready,
      in_data     => from_data,
      in_ends     => from_last,
      out_valid   => answer_valid,
      out_ready   => answer_ready,
      out_data    => answer_data
    );
end architecture rtl;
